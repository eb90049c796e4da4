package manifest

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api/document"
)

// customWorkload is an object of a kind that Joiner has no type for, and whose spec holds pod templates or refers to them.
// No list of kinds could be complete, so templates and their counts are found by the names that operators give them.
type customWorkload struct {
	metav1.ObjectMeta
	workload
}

var (
	// templateKinds hold templates for other objects to use or to be checked against, and run no pods.
	templateKinds = regexp.MustCompile(`(Template|Policy|Runtime|Class|Composition|Definition)$`)
	perNodeKinds  = regexp.MustCompile(`(DaemonSet|BroadcastJob)$`)
	templateField = regexp.MustCompile(`(?i)(template|templateSpec|podSpec)$`)
	// countFields multiply the pods of every template beneath them.
	countFields = []string{"replicas", "replicaCount", "count", "instances", "parallelism"}
	// podFields show that an operator runs pods for an object.
	podFields = []string{
		"replicas", "replicaCount", "instances", "numNodes", "image", "containers", "podTemplate", "cores",
		"nodeSelector", "tolerations", "affinity", "serviceAccountName", "runtimeRef", "workflowTemplateRef", "pipelineRef", "taskRef",
	}
)

// maxSearchDepth is deeper than any operator keeps a template.
const maxSearchDepth = 20

// templateSearch looks through the spec of one object.
type templateSearch struct {
	*Manifests
	owner  fileObject
	groups []podGroup
	// runsPods is whether any of podFields was seen, and uncounted holds the counts that have no template beneath them.
	runsPods  bool
	uncounted []document.Value
}

// decodeCustom sets obj.object if it has pod templates. Otherwise it reports whether pods are plainly run for it.
func (m *Manifests) decodeCustom(obj *fileObject, value document.Value) (runsPods bool, err error) {
	spec, search := value.Field("spec"), templateSearch{Manifests: m, owner: *obj}
	if templateKinds.MatchString(obj.typeMeta.Kind) {
		return false, nil
	}
	if err := search.walk(spec, nil); err != nil || len(search.groups) == 0 {
		return search.runsPods || spec.Field("version").Exists() && obj.kind != "APIService", err
	}
	for _, count := range search.uncounted {
		search.warnAbout(count.Errorf("no pod template goes with this count, so its pods are left out of the plan"))
	}
	custom := &customWorkload{workload: workload{groups: search.groups, countField: "spec"}}
	if _, err := m.decode(*obj, value.Field("metadata"), &custom.ObjectMeta); err != nil {
		return false, err
	}
	if custom.replicas, err = readCount(spec, "replicas", 1); isFinished(value.Field("status")) {
		custom.replicas = 0
	}
	obj.object = custom
	if template := search.groups[0].template; template != nil && perNodeKinds.MatchString(obj.typeMeta.Kind) {
		obj.object = &appsv1.DaemonSet{ObjectMeta: custom.ObjectMeta, Spec: appsv1.DaemonSetSpec{Template: *template}}
	}
	return true, err
}

// warnAbout names the object whose field an error is about.
func (s *templateSearch) warnAbout(err error) {
	s.warn(fmt.Errorf("%s: %w (%s)", s.owner.file, err, s.owner.objectKey))
}

// isFinished reports whether the status of a job says that it has ended.
func isFinished(status document.Value) bool {
	ended := []string{"Succeeded", "Complete", "Completed", "Failed"}
	for condition := range status.Field("conditions").Members() {
		if slices.Contains(ended, condition.Field("type").Text()) && condition.Field("status").Text() == "True" && !status.Field("replicas").Exists() {
			return true
		}
	}
	return slices.Contains(ended, cmp.Or(status.Field("state").Field("phase").Text(), status.Field("jobDeploymentStatus").Text()))
}

// walk finds the templates in a value. above holds the maps and lists that lead to it from the spec.
func (s *templateSearch) walk(v document.Value, above []document.Value) error {
	field := v.Path.Last()
	s.runsPods = s.runsPods || slices.Contains(podFields, field) || field == "resources" && v.IsMap()
	switch ref := templateRef(v); {
	case ref.name != "":
		return s.addGroup(podGroup{templateRef: ref, scalesRefDown: slices.Contains([]string{"onsuccess", "progressively"}, v.Field("scaleDown").Text())}, v, above)
	case templateField.MatchString(field) && (v.Field("containers").IsList() || v.Field("spec").Field("containers").IsList()):
		template, err := s.decodeTemplate(v, above[len(above)-1])
		if err != nil {
			return err
		}
		return s.addGroup(podGroup{template: template}, v, above)
	case field == "strategy", len(above) > maxSearchDepth:
		return nil // The steps of a rollout have counts too.
	}
	before := len(s.groups)
	for member := range v.Members() {
		if err := s.walk(member, append(above, v)); err != nil {
			return err
		}
	}
	if count := v.Field(countField(v)); len(s.groups) == before && count.Text() != "" && count.Text() != "0" {
		s.uncounted = append(s.uncounted, count)
	}
	return nil
}

// templateRef returns the PodTemplate or the workload that a field names, without a namespace.
func templateRef(v document.Value) objectKey {
	switch field := v.Path.Last(); {
	case field == "workloadRef":
		return keyOf(v.Field("apiVersion").Text(), cmp.Or(v.Field("kind").Text(), "Deployment"), "", v.Field("name").Text())
	case field == "podTemplateRef", field == "podTemplateName", strings.HasSuffix(field, "Ref") && v.Field("kind").Text() == "PodTemplate":
		return objectKey{kind: "PodTemplate", name: cmp.Or(v.Field("name").Text(), v.Text())}
	}
	return objectKey{}
}

// decodeTemplate reads a pod template, or a bare pod spec. Each pod gets its own claim from the claim templates beside it.
func (s *templateSearch) decodeTemplate(v, parent document.Value) (*corev1.PodTemplateSpec, error) {
	template := &corev1.PodTemplateSpec{}
	var err error
	if v.Field("containers").IsList() {
		err = s.decodePart(v, &template.Spec)
	} else {
		err = s.decodePart(v, template)
	}
	for value := range parent.Field("volumeClaimTemplates").Members() {
		var claim corev1.PersistentVolumeClaim
		err = cmp.Or(err, s.decodePart(value, &claim))
		source := corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claim.Spec}}}
		template.Spec.Volumes = append(withoutVolume(template.Spec.Volumes, claim.Name), corev1.Volume{Name: claim.Name, VolumeSource: source})
	}
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(template.Spec.Containers, func(c corev1.Container) bool {
		return c.Image != "" || len(c.Resources.Requests)+len(c.Resources.Limits) > 0
	}) {
		s.warnAbout(v.Errorf("its operator completes this template, so what the pods request could not be checked"))
	}
	if problem := prepareTemplate(v.Path.String(), template); problem != "" {
		return nil, fmt.Errorf("line %d: %s", v.Line(), problem)
	}
	return template, nil
}

// decodePart only warns of an unknown field, since some operators add their own to a pod's.
func (s *templateSearch) decodePart(v document.Value, into any) error {
	_, unknown := s.decode(s.owner, v, into)
	if unknown == nil {
		return nil
	}
	_, err := s.decode(s.owner, v.AllowingUnknownFields(), into)
	if err == nil {
		s.warnAbout(unknown)
	}
	return err
}

// addGroup counts and names a template's pods by what is above it. The spec's own replicas are the workload's, for an autoscaler to change.
func (s *templateSearch) addGroup(group podGroup, v document.Value, above []document.Value) error {
	group.perReplica = 1
	for i, parent := range above {
		count, err := countIn(parent, i == 0)
		if err != nil {
			return err
		}
		group.perReplica = min(group.perReplica*count, math.MaxInt32)
		group.name = cmp.Or(parent.Field("name").Text(), parent.Field("groupName").Text(), groupName(parent.Path.Last()), group.name)
	}
	// A group of a given size has one leader, and workers for the rest.
	if parent := above[len(above)-1]; v.Path.Last() == "workerTemplate" {
		size, err := readCount(parent, "size", 1)
		if err != nil {
			return err
		}
		if parent.Field("leaderTemplate").Exists() {
			size = max(0, size-1)
		}
		group.perReplica = min(group.perReplica*size, math.MaxInt32)
	}
	group.name = cmp.Or(groupName(v.Path.Last()), group.name)
	s.groups = append(s.groups, group)
	return nil
}

var genericWords = regexp.MustCompile(`template|specs?|group|pod|ref$|name$|[^a-z0-9-]`)

// groupName keeps what is telling in a field's name: head of headGroupSpec, and nothing of podTemplate.
func groupName(field string) string {
	return genericWords.ReplaceAllString(strings.ToLower(field), "")
}

// countField returns the first of countFields that a map has, or "".
func countField(v document.Value) string {
	if i := slices.IndexFunc(countFields, func(field string) bool { return v.IsMap() && v.Field(field).Text() != "" }); i >= 0 {
		return countFields[i]
	}
	return ""
}

// countIn returns by how much the fields of one map multiply the pods beneath it.
func countIn(v document.Value, isSpec bool) (count int, err error) {
	read := func(field string, otherwise int) int {
		number, fault := readCount(v, field, otherwise)
		err = cmp.Or(err, fault)
		return number
	}
	switch {
	case v.Field("suspend").Text() == "true" || v.Field("runPolicy").Field("suspend").Text() == "true":
		return 0, nil
	case isSpec && countField(v) == "replicas":
		return 1, nil
	}
	count = max(read(countField(v), read("minReplicas", 1)), read("minReplicas", 0), read("minReplicaCount", 0))
	count = min(count, read("maxReplicas", count), read("completions", count)) * read("numOfHosts", 1)
	return min(count, math.MaxInt32), err
}

func readCount(parent document.Value, field string, otherwise int) (int, error) {
	v := parent.Field(field)
	if v.Text() == "" {
		return otherwise, nil
	}
	number, err := strconv.ParseUint(v.Text(), 10, 31)
	if err != nil {
		return 0, cmp.Or(v.Unexpanded(), v.Errorf("expected a number of pods, found %.60q", v.Text()))
	}
	return int(number), nil
}
