package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/document"
)

// add takes in one object.
func (m *Manifests) add(file string, value document.Value) error {
	if !value.IsMap() {
		return value.Errorf("expected an object with apiVersion and kind")
	}
	meta := metav1.TypeMeta{APIVersion: value.Field("apiVersion").Text(), Kind: value.Field("kind").Text()}
	if strings.HasPrefix(meta.APIVersion, "kustomize.config.k8s.io/") || meta == (metav1.TypeMeta{Kind: "Kustomization"}) {
		return value.Errorf("%v", kustomizationError(file))
	}
	k, known, err := lookUp(meta)
	if err != nil {
		return value.Errorf("%v", err)
	}
	obj := fileObject{objectKey: keyOf(meta.APIVersion, meta.Kind, "", ""), typeMeta: meta, file: file, line: value.Line(), hasStatus: value.Field("status").IsMap()}
	if !known {
		return m.addUnknown(obj, value)
	}
	if obj.object = k.empty(); obj.kind == "ScaledObject" {
		value = value.AllowingUnknownFields()
	}
	unexpanded, err := m.decode(obj, value, obj.object)
	if err != nil {
		return err
	}
	if err := m.identify(&obj, k.namespaced); err != nil {
		return err
	}
	if problem := withoutExcused(prepare(obj.object), unexpanded); problem != "" {
		return fmt.Errorf("line %d: %s: %s", obj.line, obj.objectKey, problem)
	}
	if pod, ok := obj.object.(*corev1.Pod); ok && wasCreated(pod) {
		obj.object = parseCreated(m.parser, pod)
	}
	return m.keep(obj)
}

// uncheckedKinds bear on a plan in ways that it does not follow.
var uncheckedKinds = map[string]string{
	"VerticalPodAutoscaler": "may change what pods request, which could not be checked",
	"Kustomization":         "is not rendered, so what it deploys is left out of the plan",
	"HelmRelease":           "is not rendered, so what it deploys is left out of the plan",
}

// addUnknown takes in an object of another kind if it has pod templates, and warns if it may bear on the plan otherwise.
func (m *Manifests) addUnknown(obj fileObject, value document.Value) error {
	obj.name = value.Field("metadata").Field("name").Text()
	if warning := uncheckedKinds[obj.kind]; warning != "" {
		m.warn(obj.errorf("%s", warning))
		return nil
	}
	if strings.HasPrefix(obj.kind, "Mutating") && hasText(value, "pods") {
		m.warn(obj.errorf("may change pods, which could not be checked"))
		return nil
	}
	runsPods, err := m.decodeCustom(&obj, value)
	switch {
	case err != nil:
		return err
	case obj.object != nil:
		if err := m.identify(&obj, namespaced); err != nil {
			return err
		}
		return m.keep(obj)
	case obj.kind != obj.typeMeta.Kind:
		m.warn(fmt.Errorf("%s: line %d: a %s of %s is left out of the plan", obj.file, obj.line, obj.typeMeta.Kind, obj.typeMeta.APIVersion))
	case runsPods:
		m.warn(obj.errorf("has no pod template, so any pods that its operator runs are left out of the plan"))
	}
	return nil
}

func hasText(value document.Value, text string) bool {
	return value.Text() == text || slices.ContainsFunc(slices.Collect(value.Members()), func(member document.Value) bool { return hasText(member, text) })
}

// decode refuses a ${VAR} where it bears on the plan. It returns those in a node class, which get a warning.
func (m *Manifests) decode(obj fileObject, value document.Value, into any) (inClass []document.Value, err error) {
	variables, err := value.Decode(into)
	for _, variable := range variables {
		switch {
		case err != nil, slices.Contains(variable.Path, "userData"): // The variables of a script are its own.
		case inNodeClass(obj.kind, variable.Path):
			m.warn(fmt.Errorf("%s: %w", obj.file, variable.Unexpanded()))
			inClass = append(inClass, variable)
		case bearsOnPlan(variable.Path):
			err = variable.Unexpanded()
		}
	}
	return inClass, err
}

// withoutExcused drops from a node class's problem the faults in fields that hold a variable, which may go once it is expanded.
func withoutExcused(problem string, variables []document.Value) string {
	return strings.Join(slices.DeleteFunc(strings.Split(problem, "; "), func(fault string) bool {
		field, _, _ := strings.Cut(fault, ": ")
		return slices.ContainsFunc(variables, func(v document.Value) bool { return field != "spec" && strings.HasPrefix(v.Path.String(), field) })
	}), "; ")
}

// identify gives an object its name and namespace, as kubectl and the API server would.
func (m *Manifests) identify(obj *fileObject, namespaced bool) error {
	if prefix := obj.object.GetGenerateName(); obj.object.GetName() == "" && prefix != "" {
		obj.object.SetName(prefix + strconv.Itoa(len(m.objects)))
	}
	if obj.name = obj.object.GetName(); namespaced {
		obj.namespace = cmp.Or(obj.object.GetNamespace(), m.options.Namespace, metav1.NamespaceDefault)
	}
	obj.object.SetNamespace(obj.namespace)
	if namespaced && m.options.OnlyNamespace && !obj.isDumped() && obj.namespace != m.options.Namespace {
		return fmt.Errorf("line %d: %s: its namespace is not %q, which -n names; leave out one of the two", obj.line, obj.objectKey, m.options.Namespace)
	}
	if err := checkName(obj.objectKey); err != nil {
		return fmt.Errorf("line %d: %s: %w", obj.line, obj.kind, err)
	}
	return nil
}

// keep lets a later object replace an earlier one of the same name, as kubectl apply does.
func (m *Manifests) keep(obj fileObject) error {
	if i, twice := m.index[obj.objectKey]; twice {
		m.warn(obj.errorf("replaces the one in %s, line %d", m.objects[i].file, m.objects[i].line))
		if _, again := m.replaced[obj.objectKey]; !again {
			m.replaced[obj.objectKey] = m.objects[i]
		}
		m.objects[i] = obj
		return nil
	}
	if len(m.objects) == maxObjects {
		return fmt.Errorf("line %d: more objects than the limit of %d", obj.line, maxObjects)
	}
	m.index[obj.objectKey] = len(m.objects)
	m.objects = append(m.objects, obj)
	return nil
}

func inNodeClass(kind string, path document.Path) bool {
	return kind == api.KindEC2NodeClass || kind == api.KindAWSNodeTemplate ||
		slices.ContainsFunc(path, func(field string) bool {
			return field == "provider" || field == "providerRef" || field == "nodeClassRef"
		})
}

// schedulingFields holds the fields under which text bears on a plan. Elsewhere, as in a container's
// command, ${VAR} is ordinary text.
var schedulingFields = []string{
	"namespace", "labels", "selector", "nodeName", "nodeSelector", "affinity", "nodeAffinity", "tolerations", "topologySpreadConstraints",
	"resources", "priorityClassName", "schedulerName", "claimName", "storageClassName", "volumeName", "volumeBindingMode",
	"allowedTopologies", "requirements", "taints", "startupTaints", "kubeletConfiguration", "runtimeClassName", "scaleTargetRef",
}

func bearsOnPlan(path document.Path) bool {
	return slices.Equal(path, document.Path{"metadata", "name"}) ||
		slices.ContainsFunc(path, func(field string) bool { return slices.Contains(schedulingFields, field) })
}
