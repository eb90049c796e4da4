package sandbox

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/version"

	"joiner.dev/joiner/sandbox/store"
)

// exchange is one request on its way through the API server.
type exchange struct {
	Request
	client *Client
	http   *http.Request

	groupVersion schema.GroupVersion
	// resource is nil for what is not served.
	resource    *store.Resource
	subresource string
}

var verbs = map[string]string{
	http.MethodGet: "get", http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete",
}

// route reads /api/VERSION or /apis/GROUP/VERSION, then [namespaces/NAMESPACE/]RESOURCE[/NAME[/SUBRESOURCE]].
func (x *exchange) route() {
	x.Verb = verbs[x.http.Method]
	path := strings.Split(strings.Trim(x.http.URL.Path, "/"), "/")
	next := func() (segment string) {
		if len(path) > 0 {
			segment, path = path[0], path[1:]
		}
		return segment
	}
	if next() == "apis" {
		x.groupVersion.Group = next()
	}
	x.groupVersion.Version = next()
	if len(path) > 2 && path[0] == "namespaces" {
		x.Namespace, path = path[1], path[2:]
	}
	x.Resource, x.Name, x.subresource = next(), next(), next()
	served, wanted := x.client.cluster.served, x.groupVersion.WithResource(x.Resource)
	if i := slices.IndexFunc(served, func(r *store.Resource) bool { return r.GroupVersionResource == wanted }); i >= 0 {
		x.resource = served[i]
	}
	if x.subresource != "" {
		x.Resource += "/" + x.subresource
	}
	if x.Verb == "get" && x.Resource != "" && x.Name == "" {
		x.Verb = "list"
		if watching, _ := strconv.ParseBool(x.http.URL.Query().Get("watch")); watching {
			x.Verb = "watch"
		}
	}
}

func (x *exchange) key() store.Key { return store.Key{Namespace: x.Namespace, Name: x.Name} }

func (x *exchange) serve() *http.Response {
	switch {
	case x.http.URL.Path == "/version":
		return x.replyJSON(version.Info{Major: "1", Minor: "34", GitVersion: "v1.34.0-sandbox"})
	case x.resource == nil:
		return x.notServed()
	case x.http.URL.Query().Has("dryRun") || strings.Contains(x.http.Header.Get("Accept"), "as=Partial"):
		return x.failure(apierrors.NewBadRequest("the sandbox has neither dry runs nor partial objects"))
	case x.Verb == "list":
		return x.list()
	case x.Verb == "watch":
		return x.watch()
	}
	var result runtime.Object
	var err error
	x.client.cluster.read(func(s *store.Store) { result, err = x.apply(s) })
	if err != nil {
		return x.failure(err)
	}
	if x.Verb == "create" {
		return x.reply(http.StatusCreated, result)
	}
	return x.reply(http.StatusOK, result)
}

func success() *metav1.Status {
	return &metav1.Status{TypeMeta: statusType, Status: metav1.StatusSuccess}
}

// apply serves a request about one object.
func (x *exchange) apply(s *store.Store) (runtime.Object, error) {
	plain := x.subresource == ""
	editable := plain || x.subresource == "status" && x.resource.HasStatus()
	switch {
	case x.Verb == "get" && editable:
		return s.Current(x.resource, x.key(), "", "")
	case x.Verb == "update" && editable:
		return x.update(s)
	case x.Verb == "patch" && editable:
		return x.patch(s)
	case x.Verb == "create" && plain:
		return x.create(s)
	case x.Verb == "delete" && plain && x.Name != "":
		var options metav1.DeleteOptions
		if err := decode(x.Body, &options); err != nil {
			return nil, err
		}
		return success(), s.Delete(x.client.name, x.resource, x.key(), options)
	case x.Resource == "deployments/scale" && (x.Verb == "get" || x.Verb == "update"):
		return x.scale(s)
	case x.Call == Call{"create", "pods/binding"}:
		var binding corev1.Binding
		if err := x.decodeNamed(x.Body, &binding); err != nil {
			return nil, err
		}
		return success(), s.Bind(x.client.name, &binding)
	case x.Call == Call{"create", "pods/eviction"}:
		var eviction policyv1.Eviction
		if err := x.decodeNamed(x.Body, &eviction); err != nil {
			return nil, err
		}
		return success(), s.Evict(x.client.name, &eviction)
	}
	return nil, apierrors.NewMethodNotSupported(schema.GroupResource{Group: x.resource.Group, Resource: x.Resource}, x.Verb)
}

// decodeNamed reads an object that must agree with the path on its name and namespace.
func (x *exchange) decodeNamed(data []byte, object Object) error {
	if err := decode(data, object); err != nil {
		return err
	}
	if object.GetNamespace() == "" || !x.resource.Namespaced {
		object.SetNamespace(x.Namespace)
	}
	if object.GetNamespace() != x.Namespace || x.Name != "" && object.GetName() != x.Name {
		return apierrors.NewBadRequest("the object's name or namespace differs from the path's")
	}
	return nil
}

func (x *exchange) create(s *store.Store) (Object, error) {
	object := x.resource.New()
	if err := x.decodeNamed(x.Body, object); err != nil {
		return nil, err
	}
	if object.GetResourceVersion() != "" {
		return nil, apierrors.NewBadRequest("a new object must not have a resourceVersion")
	}
	object.SetUID("")
	object.SetCreationTimestamp(metav1.Time{})
	object.SetDeletionTimestamp(nil)
	if _, isNode := object.(*corev1.Node); !isNode {
		store.CopyStatus(object, x.resource.New())
	}
	return object, s.Create(x.client.name, object)
}

func (x *exchange) scope() store.Scope {
	if x.subresource == "status" {
		return store.StatusOnly
	}
	return store.AllButStatus
}

func (x *exchange) update(s *store.Store) (Object, error) {
	object := x.resource.New()
	if err := x.decodeNamed(x.Body, object); err != nil {
		return nil, err
	}
	if x.resource.Custom && object.GetResourceVersion() == "" {
		return nil, apierrors.NewInvalid(x.resource.GroupVersionKind().GroupKind(), x.Name,
			field.ErrorList{field.Required(field.NewPath("metadata", "resourceVersion"), "")})
	}
	return s.Update(x.client.name, object, x.scope())
}

func (x *exchange) patch(s *store.Store) (Object, error) {
	old, err := s.Current(x.resource, x.key(), "", "")
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(old)
	if err != nil {
		return nil, err
	}
	switch kind := types.PatchType(x.http.Header.Get("Content-Type")); {
	case kind == types.MergePatchType:
		text, err = jsonpatch.MergePatch(text, x.Body)
	case kind == types.StrategicMergePatchType && !x.resource.Custom:
		text, err = strategicpatch.StrategicMergePatch(text, x.Body, old)
	default:
		return nil, statusError(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType, string(kind)+" is not supported here")
	}
	if err != nil {
		return nil, statusError(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, err.Error())
	}
	object := x.resource.New()
	if err := x.decodeNamed(text, object); err != nil {
		return nil, err
	}
	return s.Update(x.client.name, object, x.scope())
}
