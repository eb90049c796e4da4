package report

import (
	"fmt"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler"
)

// Cluster is the nodes that are there.
type Cluster struct {
	Nodes []SurveyedNode
	// Prepaid is how much of their price commitments cover.
	Prepaid float64
	// Repacked is nil if there is no pool, or no node that one could replace.
	Repacked *Repacked
	// Savings is nil then too, and for an edit of workloads.
	Savings *Savings
}

// SurveyedNode is a node, and what is to become of it.
type SurveyedNode struct {
	Node *scheduler.Node
	// Price is in USD per hour, and 0 if it is not known.
	Price float64
	// Due is a cause for which the node is to go, Why the details, and Kept what holds it back for now.
	Due       api.Cause
	Why, Kept string
	// Edited is whether the manifests are the cause.
	Edited bool
}

// Repacked compares some nodes with a fresh plan for their pods.
type Repacked struct {
	Nodes             int     `json:"nodes"`
	PricePerHour      float64 `json:"pricePerHour"`
	FreshNodes        int     `json:"freshNodes"`
	FreshPricePerHour float64 `json:"freshPricePerHour"`
	// Unplaced counts the pods that the fresh plan and its price leave out.
	Unplaced int `json:"unplaced"`
}

// ClusterDocument is a Cluster as JSON.
type ClusterDocument struct {
	Nodes          int       `json:"nodes"`
	Unpriced       int       `json:"unpriced"`
	PricePerHour   float64   `json:"pricePerHour"`
	PrepaidPerHour float64   `json:"prepaidPerHour,omitempty"`
	Due            []Due     `json:"due"`
	Repacked       *Repacked `json:"repacked,omitempty"`
	Savings        *Savings  `json:"savings,omitempty"`
}

// Due is a node that is to go, now or in its turn.
type Due struct {
	Name   string    `json:"name"`
	Reason api.Cause `json:"reason"`
	Why    string    `json:"why,omitempty"`
	Kept   string    `json:"kept,omitempty"`
	Edited bool      `json:"edited"`
}

func (c *Cluster) document() *ClusterDocument {
	doc := &ClusterDocument{Nodes: len(c.Nodes), PrepaidPerHour: cloud.Round(c.Prepaid), Due: []Due{}, Savings: c.Savings}
	for _, n := range c.Nodes {
		if doc.PricePerHour = cloud.Round(doc.PricePerHour + n.Price); n.Price == 0 {
			doc.Unpriced++
		}
		if n.Due != "" {
			doc.Due = append(doc.Due, Due{n.Node.Name, n.Due, n.Why, n.Kept, n.Edited})
		}
	}
	if r := c.Repacked; r != nil {
		doc.Repacked = &Repacked{r.Nodes, cloud.Round(r.PricePerHour), r.FreshNodes, cloud.Round(r.FreshPricePerHour), r.Unplaced}
	}
	return doc
}

// due gives the nodes that are to go, those with the same story together.
func (c *Cluster) due() (findings []finding) {
	for _, d := range c.document().Due {
		story := string(d.Reason)
		if d.Edited {
			story = "Replaced by this edit"
		}
		if d.Why != "" {
			story += ": " + d.Why
		}
		if d.Kept != "" {
			story += ". Kept for now: " + d.Kept
		}
		findings = append(findings, finding{d.Name, story})
	}
	return grouped(findings, 3)
}

func (c *Cluster) summary() []string {
	doc, edited := c.document(), 0
	line := fmt.Sprintf("The cluster has %s: %s", quantity.Count(doc.Nodes, "node"), text.Price(doc.PricePerHour))
	if doc.Unpriced > 0 {
		line += fmt.Sprintf(", without %d whose price is not known", doc.Unpriced)
	}
	lines := []string{line + "."}
	if doc.PrepaidPerHour > 0 {
		lines = append(lines, fmt.Sprintf("Commitments cover %.4f USD/h of that.", doc.PrepaidPerHour))
	}
	for _, d := range doc.Due {
		if d.Edited {
			edited++
		}
	}
	if edited > 0 {
		lines = append(lines, fmt.Sprintf("This edit would replace %s.", quantity.Count(edited, "node")))
	}
	switch r := c.Repacked; {
	case r == nil:
		return append(lines, "To see what Joiner would save, it needs a NodePool, which -f can supply, and nodes of known types.")
	case c.Savings == nil:
		return lines
	case r.Unplaced > 0:
		return append(lines, fmt.Sprintf("No pool has a node for %s of the cluster, so they stay where they are.", quantity.Count(r.Unplaced, "pod")))
	default:
		return append(lines, fmt.Sprintf("For comparison: if every pod could move for free, %s at %.4f USD/h would do, in place of %d at %.4f.",
			quantity.Count(r.FreshNodes, "node"), r.FreshPricePerHour, r.Nodes, r.PricePerHour))
	}
}
