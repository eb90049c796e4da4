package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/document"
)

// add takes in one object.
func (in *Input) add(file string, value document.Value) error {
	if !value.IsMap() {
		return value.Errorf("expected an object with apiVersion and kind")
	}
	meta := metav1.TypeMeta{APIVersion: value.Field("apiVersion").Text(), Kind: value.Field("kind").Text()}
	k, used, err := lookUp(meta)
	if err != nil {
		return fmt.Errorf("line %d: %w", value.Line(), err)
	}
	if used {
		return in.decode(entry{identity: identity{kind: meta.Kind}, object: k.empty(), file: file, line: value.Line()}, k, value)
	}
	spec := value.Field("spec")
	if _, namesake := kinds[meta.Kind]; namesake {
		in.warn(fmt.Errorf("%s: line %d: a %s of %s is left out of the plan", file, value.Line(), meta.Kind, meta.APIVersion))
	} else if spec.Field("template").Field("spec").Field("containers").IsList() || spec.Field("jobTemplate").IsMap() || meta.Kind == "NodeOverlay" {
		in.warn(fmt.Errorf("%s: line %d: a %s is left out of the plan", file, value.Line(), meta.Kind))
	}
	return nil
}

func (in *Input) decode(e entry, k kind, value document.Value) error {
	variables, err := value.Decode(e.object)
	if err != nil {
		return err
	}
	excused := false // A node class with a variable in it may well be invalid as it stands.
	for _, variable := range variables {
		if slices.Contains(variable.Path, "userData") {
			continue // The variables of a script are its own.
		}
		if inNodeClass(e.kind, variable.Path) {
			in.warn(fmt.Errorf("%s: %w", e.file, variable.Unexpanded()))
			excused = isNodeClass(e.kind)
		} else if matters(variable.Path) {
			return variable.Unexpanded()
		}
	}
	if prefix := e.object.GetGenerateName(); e.object.GetName() == "" && prefix != "" {
		e.object.SetName(prefix + strconv.Itoa(len(in.entries)))
	}
	if k.namespaced {
		e.namespace = cmp.Or(e.object.GetNamespace(), metav1.NamespaceDefault)
	}
	e.name, e.hasStatus = e.object.GetName(), value.Field("status").IsMap()
	e.object.SetNamespace(e.namespace)
	if err := checkName(e.identity); err != nil {
		return fmt.Errorf("line %d: %s: %w", e.line, e.kind, err)
	}
	if problem := prepare(e.object); problem != "" && !excused {
		return fmt.Errorf("line %d: %s: %s", e.line, e.identity, problem)
	}
	return in.keep(e)
}

// keep lets a later object replace an earlier one of the same name, as kubectl apply does.
func (in *Input) keep(e entry) error {
	if i, twice := in.index[e.identity]; twice {
		in.warn(e.errorf("replaces the one in %s, line %d", in.entries[i].file, in.entries[i].line))
		in.entries[i] = e
		return nil
	}
	if len(in.entries) == maxObjects {
		return fmt.Errorf("line %d: more objects than the limit of %d", e.line, maxObjects)
	}
	in.index[e.identity] = len(in.entries)
	in.entries = append(in.entries, e)
	return nil
}

func isNodeClass(kind string) bool {
	return kind == api.KindEC2NodeClass || kind == api.KindAWSNodeTemplate
}

func inNodeClass(kind string, path document.Path) bool {
	return isNodeClass(kind) ||
		slices.ContainsFunc(path, func(field string) bool {
			return field == "provider" || field == "providerRef" || field == "nodeClassRef"
		})
}

// scheduling holds the fields under which text bears on a plan. Elsewhere, as in a container's
// command, ${VAR} is ordinary text.
var scheduling = []string{
	"namespace", "labels", "selector", "nodeName", "nodeSelector", "affinity", "nodeAffinity", "tolerations", "topologySpreadConstraints",
	"resources", "priorityClassName", "schedulerName", "claimName", "storageClassName", "volumeName", "volumeBindingMode",
	"allowedTopologies", "requirements", "taints", "startupTaints", "kubeletConfiguration",
}

func matters(path document.Path) bool {
	return slices.Equal(path, document.Path{"metadata", "name"}) ||
		slices.ContainsFunc(path, func(field string) bool { return slices.Contains(scheduling, field) })
}
