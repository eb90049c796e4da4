package status

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/cli/report/bill"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller"
)

// Document is the page as JSON. Fields may be added, but none is removed or renamed.
type Document struct {
	// Acting is false for a replica that stands by or still reads the cluster. It has nothing else to show.
	Acting        bool             `json:"acting"`
	PricePerHour  float64          `json:"pricePerHour"`
	Nodes         []Node           `json:"nodes"`
	Unschedulable []report.Refusal `json:"unschedulable"`
	Blocked       []Blocked        `json:"blocked"`
	// Costs are by namespace.
	Costs   []bill.Row  `json:"costs"`
	History api.History `json:"history"`
}

// Node is one of Joiner's nodes, or a launch in flight.
type Node struct {
	Name         string  `json:"name"`
	Pool         string  `json:"pool"`
	InstanceType string  `json:"instanceType"`
	Zone         string  `json:"zone"`
	CapacityType string  `json:"capacityType"`
	State        string  `json:"state"`
	PricePerHour float64 `json:"pricePerHour"`
	Pods         int     `json:"pods"`
}

// Blocked is a node that is due to go and cannot yet.
type Blocked struct {
	Node   string    `json:"node"`
	Reason api.Cause `json:"reason"`
	Kept   string    `json:"kept"`
}

func newDocument(status controller.Status, acting bool) Document {
	doc := Document{
		Acting: acting, PricePerHour: status.Price(), Nodes: []Node{}, Unschedulable: []report.Refusal{}, Blocked: []Blocked{},
		Costs: costs(status).Rows, History: status.History,
	}
	for _, n := range status.Nodes {
		labels := n.Labels()
		pool, _ := api.Owner(labels)
		doc.Nodes = append(doc.Nodes, Node{
			n.Name, pool.String(), labels[corev1.LabelInstanceTypeStable], labels[corev1.LabelTopologyZone], n.CapacityType(), n.State.String(), cloud.Round(n.Price), len(n.Pods),
		})
	}
	slices.SortFunc(doc.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, w := range status.Waiting {
		doc.Unschedulable = append(doc.Unschedulable, report.Refusal{Pod: w.Pod.Namespace + "/" + w.Pod.Name, Code: w.Code, Reason: w.Reason()})
	}
	for _, b := range status.Blocked {
		doc.Blocked = append(doc.Blocked, Blocked{b.Node.Name, b.Cause, b.Why})
	}
	return doc
}

func costs(status controller.Status) bill.Bill {
	return bill.Split(status.Cluster, status.Nodes, bill.ByNamespace)
}
