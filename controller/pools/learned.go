package pools

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

const (
	// StateConfigMap holds the state that belongs to no other object.
	StateConfigMap = "joiner-state"
	learnedKey     = "allocatable"
)

var learnedResources = []corev1.ResourceName{
	corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods, corev1.ResourceEphemeralStorage,
}

// lessons is the least allocatable that nodes have reported, where the catalog promised more.
type lessons struct {
	learned api.Learned
	loaded  bool
	saved   string
	// corrected caches apply's result for each provisioner.
	corrected map[api.Ref]correction
}

type correction struct {
	of    *Resolved
	types []cloud.InstanceType
}

func newLessons() lessons {
	return lessons{learned: api.Learned{}, saved: api.Encode(api.Learned{}), corrected: map[api.Ref]correction{}}
}

// learn runs on each snapshot's own nodes, so that no plan sees a node that is too small for its pod
// without knowing better than to buy another like it.
func (l *lessons) learn(nodes []*scheduler.Node, entries map[api.Ref]*entry) (changed bool) {
	for _, node := range nodes {
		if node.Node == nil || node.Claim == nil || node.Claim.Annotations[api.AnnotationSlots] == "" {
			continue
		}
		ref, _ := lifecycle.Owner(node.NodeInput)
		e := entries[ref]
		if e == nil || e.good == nil || node.Claim.Annotations[api.AnnotationTemplateHash] != e.good.Template.Hash.String() {
			continue
		}
		if instanceType := e.good.Template.Types[node.Claim.Labels[corev1.LabelInstanceTypeStable]]; instanceType != nil {
			changed = l.lower(e.good, instanceType, node.Node.Status.Allocatable) || changed
		}
	}
	return changed
}

func (l *lessons) of(pool *Resolved) map[string]corev1.ResourceList {
	if learned := l.learned[pool.Provisioner.String()]; learned.TemplateHash == pool.Template.Hash.String() {
		return learned.Types
	}
	return nil
}

func (l *lessons) lower(pool *Resolved, instanceType *cloud.InstanceType, reported corev1.ResourceList) (changed bool) {
	for _, name := range learnedResources {
		least, known := l.of(pool)[instanceType.Name][name]
		if !known {
			least = instanceType.Allocatable[name]
		}
		if real := reported[name]; real.Sign() > 0 && real.Cmp(least) < 0 {
			if l.of(pool) == nil {
				l.learned[pool.Provisioner.String()] = api.LearnedPool{TemplateHash: pool.Template.Hash.String(), Types: map[string]corev1.ResourceList{}}
			}
			types := l.of(pool)
			if types[instanceType.Name] == nil {
				types[instanceType.Name] = corev1.ResourceList{}
			}
			types[instanceType.Name][name], changed = real, true
			delete(l.corrected, pool.Provisioner.Ref)
		}
	}
	return changed
}

// apply returns the provisioner's types with what was learned laid over them.
func (l *lessons) apply(pool *Resolved) []cloud.InstanceType {
	learned := l.of(pool)
	if len(learned) == 0 {
		return pool.Types
	}
	if cached := l.corrected[pool.Provisioner.Ref]; cached.of == pool {
		return cached.types
	}
	types := slices.Clone(pool.Types)
	for i := range types {
		least := learned[types[i].Name]
		if least == nil {
			least = inherited(&types[i], pool, learned)
		}
		types[i].Allocatable = maps.Clone(types[i].Allocatable)
		for name, real := range least {
			if real.Cmp(types[i].Allocatable[name]) < 0 {
				types[i].Allocatable[name] = real
			}
		}
	}
	l.corrected[pool.Provisioner.Ref] = correction{pool, types}
	return types
}

// inherited gives a type that has not been seen the memory shortfall of those of about its size.
// Otherwise a pod that just misses one type would waste a launch on each of its siblings. A node that
// lacks half its memory is broken, and teaches nothing about others.
func inherited(instanceType *cloud.InstanceType, pool *Resolved, learned map[string]corev1.ResourceList) corev1.ResourceList {
	modelled, share := instanceType.Allocatable.Memory().AsApproximateFloat64(), 1.0
	for name, least := range learned {
		sibling := pool.Template.Types[name]
		if sibling == nil || least.Memory().IsZero() {
			continue
		}
		promised := sibling.Allocatable.Memory().AsApproximateFloat64()
		if real := least.Memory().AsApproximateFloat64() / promised; real > 0.5 && modelled > promised/1.25 && modelled < promised*1.25 {
			share = min(share, real)
		}
	}
	if share == 1 {
		return nil
	}
	return corev1.ResourceList{corev1.ResourceMemory: *resource.NewQuantity(int64(modelled*share), resource.BinarySI)}
}

// LoadLessons reads what earlier processes learned. It does so once.
func (r *Registry) LoadLessons(ctx context.Context) error {
	r.mutex.Lock()
	loaded := r.lessons.loaded
	r.mutex.Unlock()
	if loaded {
		return nil
	}
	stored, err := r.Clients.Kube.CoreV1().ConfigMaps(r.Options.Namespace).Get(ctx, StateConfigMap, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("reading the ConfigMap %s: %w", StateConfigMap, err)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err == nil {
		if learned, ok := api.Stored[api.Learned](stored.Data, learnedKey); ok {
			r.lessons.saved = api.Encode(learned)
			maps.DeleteFunc(learned, func(_ string, pool api.LearnedPool) bool { return pool.Types == nil })
			maps.Copy(r.lessons.learned, learned)
			clear(r.lessons.corrected)
		}
	}
	r.lessons.loaded = true
	return nil
}

func (r *Registry) saveLessons(ctx context.Context) error {
	if err := r.LoadLessons(ctx); err != nil {
		return err
	}
	live := map[string]bool{}
	for _, pool := range r.own() {
		live[pool.Provisioner.String()] = true
	}
	r.mutex.Lock()
	maps.DeleteFunc(r.lessons.learned, func(pool string, _ api.LearnedPool) bool { return !live[pool] })
	maps.DeleteFunc(r.lessons.corrected, func(pool api.Ref, _ correction) bool { return !live[pool.String()] })
	text, saved := api.Encode(r.lessons.learned), r.lessons.saved
	r.mutex.Unlock()
	if text == saved {
		return nil
	}
	if err := r.Write.ConfigMapKey(ctx, r.Options.Namespace, StateConfigMap, learnedKey, text); err != nil {
		return err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.lessons.saved = text
	return nil
}
