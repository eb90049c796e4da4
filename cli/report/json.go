package report

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"

	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler"
)

// Document is a plan as JSON. Fields may be added, but none is removed or renamed.
type Document struct {
	Nodes         []Node           `json:"nodes"`
	Existing      []Existing       `json:"existing"`
	Unschedulable []Refusal        `json:"unschedulable"`
	Warnings      []Warning        `json:"warnings"`
	Disruptions   []Disruption     `json:"disruptions"`
	Groups        []Group          `json:"groups,omitempty"`
	PricePerHour  float64          `json:"pricePerHour"`
	PriceParts    cloud.Price      `json:"priceParts"`
	SolveSeconds  float64          `json:"solveSeconds"`
	Prices        string           `json:"prices,omitempty"`
	Unchecked     []string         `json:"unchecked,omitempty"`
	InputWarnings []string         `json:"inputWarnings,omitempty"`
	Cluster       *ClusterDocument `json:"cluster,omitempty"`
	Change        *Change          `json:"change,omitempty"`
}

// Node is a node to launch.
type Node struct {
	Name         string            `json:"name"`
	Pool         string            `json:"provisioner"`
	InstanceType string            `json:"instanceType"`
	Zone         string            `json:"zone"`
	CapacityType string            `json:"capacityType"`
	PricePerHour float64           `json:"pricePerHour"`
	PriceParts   cloud.Price       `json:"priceParts"`
	Labels       map[string]string `json:"labels,omitempty"`
	Pods         []string          `json:"pods"`
	Purpose      string            `json:"purpose,omitempty"`
}

// Existing is the pending pods that go to a node that is there or on its way.
type Existing struct {
	Name string   `json:"name"`
	Pods []string `json:"pods"`
}

// Refusal is a pod that has no place.
type Refusal struct {
	Pod    string         `json:"pod"`
	Code   scheduler.Code `json:"code"`
	Reason string         `json:"reason"`
}

// Warning is a doubt about a pool.
type Warning struct {
	Pool    string `json:"provisioner"`
	Message string `json:"message"`
}

// NewDocument describes a plan that took the given time to make.
func NewDocument(plan *scheduler.Plan, took time.Duration) Document {
	doc := Document{
		Nodes: plannedNodes(plan.Nodes), Disruptions: disruptions(plan), Existing: existing(plan), Unschedulable: []Refusal{}, Warnings: []Warning{},
		PricePerHour: cloud.Round(plan.Price()), PriceParts: plan.Parts().Rounded(), SolveSeconds: took.Seconds(),
	}
	for _, r := range plan.Unschedulable {
		doc.Unschedulable = append(doc.Unschedulable, Refusal{podName(r.Pod), r.Code, r.Reason()})
	}
	for _, w := range plan.Warnings {
		doc.Warnings = append(doc.Warnings, Warning{w.Pool.Name, w.Message})
	}
	return doc
}

// JSON writes the report as a Document.
func (r Report) JSON(w io.Writer) error {
	doc := NewDocument(r.Plan, r.Took)
	for i := range doc.Nodes {
		doc.Nodes[i].Purpose = r.Purpose[doc.Nodes[i].Name]
	}
	doc.Groups, doc.Change = r.Groups, r.Change
	if doc.Prices, doc.Unchecked, doc.InputWarnings = r.Prices, r.Unchecked, r.InputWarnings; r.Cluster != nil {
		doc.Cluster = r.Cluster.document()
	}
	return WriteJSON(w, doc)
}

// WriteJSON writes a command's JSON.
func WriteJSON[D any](w io.Writer, doc D) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(doc)
}

// existing joins slotted and newly placed pods, which are the same to a reader.
func existing(plan *scheduler.Plan) []Existing {
	all := slices.Concat(plan.Slotted, plan.Existing)
	slices.SortStableFunc(all, func(a, b scheduler.Placement) int { return strings.Compare(a.Node.Name, b.Node.Name) })
	nodes := []Existing{}
	for i, p := range all {
		if i == 0 || all[i-1].Node != p.Node {
			nodes = append(nodes, Existing{Name: p.Node.Name})
		}
		last := &nodes[len(nodes)-1]
		last.Pods = append(last.Pods, podNames(p.Pods)...)
	}
	return nodes
}

func podName(pod *scheduler.Pod) string { return pod.Namespace + "/" + pod.Name }

func podNames(pods []*scheduler.Pod) []string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = podName(pod)
	}
	return names
}
