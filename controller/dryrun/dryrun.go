// Package dryrun stands in for the node workers when nothing may be written.
package dryrun

import (
	"context"
	"strings"
	"sync"
	"time"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/controller/core"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/rehearsal"
	"joiner.dev/joiner/scheduler"
)

// gather joins the changes of many nodes into one pass.
const gather = time.Second

// Nodes rehearses the rules for each node, and says what they would do.
type Nodes struct {
	*core.Env
	stored func(*scheduler.Node) *lifecycle.Facts

	mutex sync.Mutex
	notes map[informers.Key]rehearsal.Notes
}

// New returns stand-ins that start from the facts as the cluster has them.
func New(env *core.Env, stored func(*scheduler.Node) *lifecycle.Facts) *Nodes {
	return &Nodes{Env: env, stored: stored, notes: map[informers.Key]rehearsal.Notes{}}
}

// Facts returns a node's facts with what would have been written, or nil for one that is not Joiner's.
func (n *Nodes) Facts(node *scheduler.Node) *lifecycle.Facts {
	facts := n.stored(node)
	if facts != nil {
		n.mutex.Lock()
		defer n.mutex.Unlock()
		n.notes[informers.KeyOf(node)].LayOver(facts)
	}
	return facts
}

// Reconcile rehearses one node.
func (n *Nodes) Reconcile(_ context.Context, key informers.Key) (time.Time, error) {
	n.Queues.Status.KickAfter(gather)
	var facts *lifecycle.Facts
	if node := n.Cluster.Node(key); node != nil {
		facts = n.stored(node)
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if facts == nil {
		delete(n.notes, key)
		return time.Time{}, nil
	}
	var changes lifecycle.Changes
	n.notes[key], changes = rehearsal.Rehearse(facts, n.notes[key])
	subject := events.Node(facts.NodeInput)
	if changes.Removal != nil {
		n.Events.Decide(subject, "WouldRemove", "Would remove "+subject.Name+": "+changes.Removal.Message)
	} else if changes.Due != "" {
		n.Events.Decide(subject, "Due", subject.Name+" is due to go: "+why(facts, changes.Due))
	}
	return changes.Next, nil
}

func why(facts *lifecycle.Facts, cause api.Cause) string {
	if cause == api.Drifted {
		return "it has drifted, as " + v1.FindCondition(facts.Claim.Status.Conditions, v1.ConditionDrifted).Message
	}
	return "it is " + strings.ToLower(string(cause))
}
