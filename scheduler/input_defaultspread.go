package scheduler

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/scheduler/internal/intern"
)

// SetDefaultSpread gives the parser kube-scheduler's default topology spread constraints, which have no
// selectors. It must be called before the first pod is parsed. Slot keys do not depend on them.
func (p *Parser) SetDefaultSpread(constraints []corev1.TopologySpreadConstraint) {
	p.defaultSpread = slices.Clone(constraints)
	for i := range p.defaultSpread {
		p.defaultSpread[i].LabelSelector = &metav1.LabelSelector{}
	}
}

// withDefaultSpread returns the shape of a pod once the default constraints apply to it.
//
// kube-scheduler counts the pods that the pod's controller and its Services all select. For the controllers
// that it knows, those are the controller's own pods. Any other pod has the constraints only if a Service
// selects it. Joiner does not read Services, so it leaves the bind to kube-scheduler if a constraint is hard.
func (p *Parser) withDefaultSpread(pod *Pod, f *schedulingFields) *Shape {
	if len(p.defaultSpread) == 0 || len(f.Spreads) > 0 || pod.IsDaemon() {
		return pod.Shape
	}
	controller := pod.meta.controller()
	if slices.Contains([]string{"ReplicaSet", "StatefulSet", "ReplicationController", "Deployment"}, controller.kind) {
		return p.derivedShape(pod.Shape, controller.String(), func(s *Shape) { s.spreadAmong(controller, p.defaultSpread) })
	}
	hard := func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.DoNotSchedule }
	if len(pod.Labels) > 0 && slices.ContainsFunc(p.defaultSpread, hard) {
		return p.derivedShape(pod.Shape, "delegated", func(s *Shape) { s.delegated = true })
	}
	return pod.Shape
}

// derivedShape returns a changed copy of a shape. Changes of the same name share one copy.
func (p *Parser) derivedShape(base *Shape, name string, change func(*Shape)) *Shape {
	id := intern.Key(slices.Clone(base.digest[:])).Strings(name).Digest()
	return p.shapes.Get(id, func() *Shape {
		s := *base
		s.digest = id
		change(&s)
		return &s
	})
}

// spreadAmong adds constraints that count the pods of one controller.
func (s *Shape) spreadAmong(controller controllerID, constraints []corev1.TopologySpreadConstraint) {
	var added Shape
	added.compileSpreads(&schedulingFields{Namespace: controller.namespace, Spreads: constraints})
	all := slices.Clone(added.spreads)
	for _, p := range added.preferences {
		all = append(all, p.spread)
	}
	for _, c := range all {
		c.controller, c.id = controller, fmt.Sprint(c.id, "|", controller)
	}
	s.spreads, s.preferences = added.spreads, slices.Concat(s.preferences, added.preferences)
}
