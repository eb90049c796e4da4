package disrupt

import (
	"context"
	"fmt"
	"strings"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/lifecycle/moves"
)

// buy checks a move again and drafts its replacements. It plans without the purchase lock, and with it
// only if pending pods keep taking from the same limits meanwhile.
func (d *Disruptor) buy(ctx context.Context, u *underway) (move api.Move, problem string, err error) {
	const unlockedTries = 2
	if move = u.Move; move.Cause == api.Empty {
		// Nothing needs a place, so the rest of the cluster is not looked at.
		if facts := d.State.Facts(u.staying[0]); facts != nil && facts.Pool != nil {
			return move, moves.Recheck(facts, move.Cause, nil), nil
		}
		return move, "its pool is gone", nil
	}
	if err := d.LoadRecords(ctx); err != nil {
		return move, "", err
	}
	for try, done := 0, false; !done; try++ {
		var proposal moves.Proposal
		drafted, limited := d.Batcher.Drafted(), false
		confirm := func() {
			situation := d.situation()
			proposal, problem = moves.Confirm(situation, move)
			limited = situation.Snapshot.Limited(situation.Planner)
		}
		if try < unlockedTries {
			confirm()
		}
		d.Batcher.Exclusively(func() {
			if try == unlockedTries {
				confirm()
			} else if limited && len(proposal.Replacements) > 0 && drafted != d.Batcher.Drafted() {
				return
			}
			if done = true; problem == "" {
				d.draft(u, &move, proposal)
			}
		})
	}
	return move, problem, nil
}

func (d *Disruptor) draft(u *underway, move *api.Move, proposal moves.Proposal) {
	purpose := fmt.Sprintf("to replace %s (%s)", strings.Join(move.Nodes, ", "), move.Cause)
	indirect := proposal.Price - proposal.Saving
	for _, planned := range proposal.Replacements {
		indirect -= planned.Price.BeforeCommitments()
		move.Replacements = append(move.Replacements, d.Batcher.Draft(planned, purpose, move.ID).Name)
	}
	move.Indirect = cloud.Round(indirect)
	move.Price, move.Saving, move.AtLimit, move.Moved = proposal.Price, proposal.Saving, proposal.AtLimit, api.Slots{}
	for _, pod := range proposal.Pods {
		move.Moved[pod.SlotKey()]++
	}
	d.Events.Decide(events.Node(u.staying[0].NodeInput), "Disrupting", "Moving off "+proposal.String())
}

// noteCheck halts a pool whose moves keep failing their second check, as they would for ever.
func (d *Disruptor) noteCheck(u *underway, problem string) {
	const tolerated = 3
	for pool := range poolsOf(u.nodes) {
		d.mutex.Lock()
		d.refusals[pool]++
		tooMany := d.refusals[pool] > tolerated
		if problem == "" || u.Cause == api.Empty {
			delete(d.refusals, pool)
			tooMany = false
		}
		d.mutex.Unlock()
		if tooMany {
			d.haltPool(pool, u.Cause, problem, afterFailure)
		}
	}
}
