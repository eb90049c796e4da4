package nodes

import (
	"context"
	"strings"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/informers"
)

// DryRun stands in for Reconcile when nothing may be written, and says what the rules would do to a node.
func (r *Reconciler) DryRun(_ context.Context, key informers.Key) (time.Time, error) {
	r.WakeStatus()
	facts, changes := r.State.DryRun(key)
	if facts == nil {
		return time.Time{}, nil
	}
	switch subject := events.Node(facts.NodeInput); {
	case changes.Removal != nil:
		r.Events.Decide(subject, "WouldRemove", "Would remove "+subject.Name+": "+changes.Removal.Message)
	case changes.Due == api.Drifted:
		r.Events.Decide(subject, "Due", subject.Name+" is due to go: it has drifted, as "+facts.Drift().Message)
	case changes.Due != "":
		r.Events.Decide(subject, "Due", subject.Name+" is due to go: it is "+strings.ToLower(string(changes.Due)))
	}
	return changes.Next, nil
}
