// Package replay plays traces of a moving load against the controller, in virtual time, and scores what they cost.
package replay

import (
	"encoding/json"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
)

// The labels that tell a service's pods and a job's apart.
const (
	labelApp = "app"
	labelJob = "job"
)

// Trace is a cluster's load over time. Its workloads are in the default namespace.
type Trace struct {
	// Items are created WarmUpSeconds before the start: NodePools, DaemonSets, Deployments and PDBs.
	Items         []json.RawMessage `json:"items"`
	WarmUpSeconds int               `json:"warmUpSeconds"`
	Seconds       int               `json:"seconds"`
	// FreshPlansPerHour is the mean price of placing the load of the moment from nothing.
	FreshPlansPerHour float64 `json:"freshPlansPerHour"`
	// Events are in order of time.
	Events []Event `json:"events"`
}

// Event scales a Deployment, rolls one out, or starts a job, At a second after the start.
type Event struct {
	At       int    `json:"at"`
	Scale    string `json:"scale,omitempty"`
	Replicas *int32 `json:"replicas,omitempty"`
	Rollout  string `json:"rollout,omitempty"`
	Job      *Job   `json:"job,omitempty"`
}

// Job is a protected pod that is deleted once it has run for its Seconds.
type Job struct {
	Name    string            `json:"name"`
	CPU     resource.Quantity `json:"cpu"`
	Memory  resource.Quantity `json:"memory"`
	Seconds int               `json:"seconds"`
}

func (j *Job) pod() *corev1.Pod {
	requests := corev1.ResourceList{corev1.ResourceCPU: j.CPU, corev1.ResourceMemory: j.Memory}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: j.Name, Namespace: metav1.NamespaceDefault,
			Labels: map[string]string{labelJob: "true"}, Annotations: map[string]string{api.AnnotationDoNotDisrupt: "true"},
		},
		Spec: corev1.PodSpec{
			Containers:    []corev1.Container{{Name: "job", Image: "pause", Resources: corev1.ResourceRequirements{Requests: requests}}},
			RestartPolicy: corev1.RestartPolicyNever,
		},
	}
}

// Load reads a trace from a JSON file.
func Load(path string) (*Trace, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var trace Trace
	if err := json.Unmarshal(data, &trace); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if trace.Seconds <= 0 || trace.FreshPlansPerHour <= 0 {
		return nil, fmt.Errorf("%s: a trace needs seconds and freshPlansPerHour", path)
	}
	for _, event := range trace.Events {
		if (event.Scale == "" || event.Replicas == nil) && event.Rollout == "" && event.Job == nil {
			return nil, fmt.Errorf("%s: an event at %d needs scale and replicas, rollout or job", path, event.At)
		}
	}
	return &trace, nil
}

// Save writes a trace to a JSON file.
func (t *Trace) Save(path string) error {
	data, err := json.Marshal(t)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
