package replay

import (
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

// freshPlans is how many moments of a trace are planned.
const freshPlans = 60

// FreshPrice returns the mean price of plans that place the load of the moment from nothing, with no surge and no boot.
func (t *Trace) FreshPrice(offered *catalog.Catalog) (float64, error) {
	empty, deployments, err := t.decodeItems(offered)
	if err != nil {
		return 0, err
	}
	var sum float64
	for i := range freshPlans {
		second := (2*i + 1) * t.Seconds / (2 * freshPlans)
		plan := empty.Clone().AddWorkloads(t.loadAt(second, deployments)).Solve()
		if len(plan.Unschedulable) > 0 {
			return 0, fmt.Errorf("some pods of second %d fit no pool in this catalog", second)
		}
		sum += plan.Price()
	}
	return round(sum/freshPlans, 3), nil
}

func (t *Trace) decodeItems(offered *catalog.Catalog) (empty *scenario.Case, deployments []*appsv1.Deployment, err error) {
	empty = scenario.New()
	for _, item := range t.Items {
		var meta metav1.TypeMeta
		if err := json.Unmarshal(item, &meta); err != nil {
			return nil, nil, err
		}
		switch meta.Kind {
		case api.KindNodePool:
			var pool v1.NodePool
			err = json.Unmarshal(item, &pool)
			spec := api.FromNodePool(&pool)
			empty.Pools = append(empty.Pools, scheduler.Pool{Spec: spec, InstanceTypes: offered.InstanceTypes(spec)})
		case "DaemonSet":
			var set appsv1.DaemonSet
			err = json.Unmarshal(item, &set)
			empty.DaemonSets = append(empty.DaemonSets, &set)
		case "Deployment":
			var deployment appsv1.Deployment
			err = json.Unmarshal(item, &deployment)
			deployments = append(deployments, &deployment)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return empty, deployments, nil
}

func (t *Trace) loadAt(second int, deployments []*appsv1.Deployment) (load []scenario.Workload) {
	scaled := map[string]*int32{}
	for _, event := range t.Events {
		switch {
		case event.At > second:
		case event.Scale != "":
			scaled[event.Scale] = event.Replicas
		case event.Job != nil && second < event.At+event.Job.Seconds:
			load = append(load, scenario.Workload{Name: event.Job.Name, Pod: event.Job.pod(), Replicas: 1})
		}
	}
	for _, d := range deployments {
		pod := scenario.Pods(d.Name, 1, "0")[0]
		pod.Labels, pod.Spec = d.Spec.Template.Labels, d.Spec.Template.Spec
		load = append(load, scenario.Workload{Name: d.Name, Pod: pod, Replicas: int(ptr.Deref(scaled[d.Name], ptr.Deref(d.Spec.Replicas, 1)))})
	}
	return load
}
