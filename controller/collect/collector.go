// Package collect compares the cloud's machines with the cluster's claims, and acts on the cloud's notices.
package collect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/launch"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/queue"
	"joiner.dev/joiner/controller/remove"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Collector removes machines that nothing holds, and claims whose machine is gone.
type Collector struct {
	Options *tuning.Options
	Cluster *informers.Cluster
	State   *state.State
	Cloud   cloud.Provider
	Clients informers.Clients
	Write   *write.Writer
	Remove  remove.Func
	Metrics *metrics.Metrics
	Clock   clock.PassiveClock
	Log     *slog.Logger

	EnqueueNode func(informers.Key)
}

// Pass compares once.
func (c *Collector) Pass(ctx context.Context) (time.Time, error) {
	// Only what was old enough before the listing began can be judged by it.
	cutoff := c.Clock.Now().Add(-c.Cloud.Traits().ReadLag - c.Options.CollectGrace)
	next := c.Clock.Now().Add(c.Options.CollectInterval)
	machines, err := c.Cloud.Machines(ctx)
	if err != nil {
		return next, fmt.Errorf("listing machines: %w", err)
	}
	listed := c.remember(machines)
	failures := []error{c.collectMachines(ctx, machines, cutoff)}
	for _, node := range c.Cluster.Nodes() {
		if node.Claim != nil && node.Claim.Status.ProviderID != "" && listed[node.Claim.Status.ProviderID] == nil && c.State.Ours(node.NodeInput) {
			if err := c.collectClaim(ctx, node, cutoff); !errors.Is(err, queue.ErrDone) {
				failures = append(failures, err)
			}
		}
	}
	return next, errors.Join(failures...)
}

// remember keeps the listing for the drift rule, and requeues the nodes for which it is news.
func (c *Collector) remember(machines []cloud.Machine) map[string]*cloud.Machine {
	listed, last := c.State.SetMachines(machines)
	for providerID, machine := range listed {
		if !reflect.DeepEqual(last[providerID], machine) {
			if node := c.Cluster.NodeOfMachine(providerID); node != nil {
				c.EnqueueNode(informers.KeyOf(node))
			}
		}
	}
	return listed
}

func (c *Collector) collectMachines(ctx context.Context, machines []cloud.Machine, cutoff time.Time) error {
	inFlight := launch.InFlight(c.Cluster)
	var leaked []cloud.Machine
	for _, machine := range machines {
		if machine.LaunchedAt.Before(cutoff) && !inFlight[machine.LaunchID] && c.Cluster.NodeOfMachine(machine.ProviderID) == nil {
			leaked = append(leaked, machine)
		}
	}
	if len(leaked) == 0 {
		return nil
	}
	// A watch may be late, and a termination cannot be taken back.
	held, err := c.Clients.LiveProviderIDs(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, machine := range leaked {
		if held[machine.ProviderID] {
			continue
		}
		if err := c.Cloud.Terminate(ctx, machine.ProviderID); err == nil {
			c.Log.Info("terminated a machine that no claim or Node held", "machine", machine.ProviderID, "pool", machine.Pool.String())
			c.Metrics.Collected.WithLabelValues().Inc()
		} else if !errors.Is(err, cloud.ErrNotFound) && !errors.Is(err, queue.ErrDone) {
			failures = append(failures, fmt.Errorf("terminating %s: %w", machine.ProviderID, err))
		}
	}
	return errors.Join(failures...)
}

// collectClaim looks at a claim whose machine the listing did not show.
func (c *Collector) collectClaim(ctx context.Context, node *scheduler.Node, cutoff time.Time) error {
	_, err := c.Cloud.Machine(ctx, node.Claim.Status.ProviderID)
	launched, _ := node.Claim.Since(v1.Launched)
	switch {
	case errors.Is(err, cloud.ErrTerminated):
	case errors.Is(err, cloud.ErrNotFound):
		// A Ready node proves that its machine lives, perhaps in another account or region than we ask.
		if lifecycle.IsReady(node.Node) || !launched.Before(cutoff) {
			return nil
		}
	case errors.Is(err, cloud.ErrForeign):
		return nil
	default:
		return err
	}
	if !node.Claim.Is(v1.Initialized) && !lifecycle.Deleting(node.NodeInput) {
		ref, _ := api.Owner(node.Claim.Labels)
		c.State.Failed(ref, node.Claim.CreationTimestamp.Time, "MachineGone", "a machine ended before its node was up")
	}
	return c.removeBy(ctx, node, c.Clock.Now(), "MachineGone", "its machine no longer exists")
}

// removeBy starts a node's termination, which must be over by the deadline unless that is zero.
func (c *Collector) removeBy(ctx context.Context, node *scheduler.Node, deadline time.Time, reason, message string) error {
	input := node.NodeInput
	if input.Claim != nil {
		notes := map[string]string{}
		if known, ok := api.StoredTime(input.Claim.Annotations, api.AnnotationDeadline); !deadline.IsZero() && (!ok || deadline.Truncate(time.Second).Before(known)) {
			notes[api.AnnotationDeadline] = api.EncodeTime(deadline)
		}
		if !lifecycle.Deleting(input) {
			notes[api.AnnotationInterruption] = reason
		}
		if changes := (lifecycle.Changes{Claim: lifecycle.Edit{Annotations: notes}}); len(notes) > 0 {
			var err error
			if input.Claim, err = c.Write.Claim(ctx, input.Claim, changes.ApplyToClaim(&lifecycle.Facts{NodeInput: input})); err != nil {
				return err
			}
		}
	}
	if lifecycle.Deleting(input) {
		return nil
	}
	return c.Remove(ctx, input, reason, message)
}
