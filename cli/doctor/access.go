package doctor

import (
	"context"
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/deploy"
)

// checkAccess asks the API server about each permission that the install manifest grants.
func (d *doctor) checkAccess(ctx context.Context) []finding {
	needs, err := permissions(d.namespace)
	if err != nil {
		return []finding{{unchecked, "the built-in roles", err.Error(), ""}}
	}
	who, allowed := d.reviewer(ctx)
	var missing []string
	for _, need := range needs {
		if ok, err := allowed(need); err != nil {
			return []finding{{unchecked, who, err.Error(), "run doctor in Joiner's pod, or as a user who may create SubjectAccessReviews"}}
		} else if !ok {
			missing = append(missing, describe(need))
		}
	}
	if len(missing) == 0 {
		return []finding{{verdict: passed, subject: fmt.Sprintf("%s has all %d permissions", who, len(needs))}}
	}
	const install = "install the chart or deploy/joiner.yaml; if Joiner runs under another name, give --service-account and --system-namespace"
	if d.accountIsAbsent(ctx) {
		return []finding{{
			failed, "the service account " + d.namespace + "/" + d.account, "does not exist",
			`if Joiner runs outside the cluster with this kubeconfig, give --service-account="" to check its user. Otherwise ` + install,
		}}
	}
	return []finding{{failed, who, fmt.Sprintf("lacks %d of %d permissions: %s", len(missing), len(needs), text.List(missing, 12)), install}}
}

// accountIsAbsent is false for a caller who may not read service accounts.
func (d *doctor) accountIsAbsent(ctx context.Context) bool {
	if d.account == "" {
		return false
	}
	_, err := d.clients.Kube.CoreV1().ServiceAccounts(d.namespace).Get(ctx, d.account, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

// reviewer returns whose permissions are checked, and how. Anyone may ask about their own.
func (d *doctor) reviewer(ctx context.Context) (string, func(authorizationv1.ResourceAttributes) (bool, error)) {
	reviews, user := d.clients.Kube.AuthorizationV1(), "system:serviceaccount:"+d.namespace+":"+d.account
	caller := "this user"
	if self, err := d.clients.Kube.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{}); err == nil {
		caller = self.Status.UserInfo.Username
	}
	if d.account == "" || caller == user {
		return caller, func(need authorizationv1.ResourceAttributes) (bool, error) {
			review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &need}}
			review, err := reviews.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
			return err == nil && review.Status.Allowed, err
		}
	}
	groups := []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + d.namespace}
	return user, func(need authorizationv1.ResourceAttributes) (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{ResourceAttributes: &need, User: user, Groups: groups}}
		review, err := reviews.SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
}

func permissions(namespace string) (needs []authorizationv1.ResourceAttributes, err error) {
	for document := range strings.SplitSeq(deploy.Manifest, "\n---\n") {
		var role rbacv1.Role
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			return nil, err
		}
		scope := map[string]string{"Role": namespace}[role.Kind]
		for _, rule := range role.Rules {
			needs = append(needs, expand(rule, scope)...)
		}
	}
	return needs, nil
}

func expand(rule rbacv1.PolicyRule, namespace string) (needs []authorizationv1.ResourceAttributes) {
	if len(rule.ResourceNames) == 0 {
		rule.ResourceNames = []string{""}
	}
	for _, group := range rule.APIGroups {
		for _, path := range rule.Resources {
			resource, subresource, _ := strings.Cut(path, "/")
			for _, name := range rule.ResourceNames {
				for _, verb := range rule.Verbs {
					needs = append(needs, authorizationv1.ResourceAttributes{
						Namespace: namespace, Verb: verb, Group: group, Resource: resource, Subresource: subresource, Name: name,
					})
				}
			}
		}
	}
	return needs
}

func describe(need authorizationv1.ResourceAttributes) string {
	what := schema.GroupResource{Group: need.Group, Resource: need.Resource}.String()
	if need.Subresource != "" {
		what += "/" + need.Subresource
	}
	return strings.TrimSpace(need.Verb + " " + what + " " + need.Name)
}
