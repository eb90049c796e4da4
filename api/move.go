package api

import (
	"time"

	v1 "joiner.dev/joiner/api/v1"
)

// Cause is why a node is removed of Joiner's own accord.
type Cause string

// The causes, the most pressing first.
const (
	Unhealthy     Cause = "Unhealthy"
	Empty         Cause = "Empty"
	Expired       Cause = "Expired"
	Drifted       Cause = "Drifted"
	Surplus       Cause = "Surplus"
	Underutilized Cause = "Underutilized"
)

// BudgetReason returns the reason under which budgets count the cause.
func (c Cause) BudgetReason() v1.DisruptionReason {
	switch c {
	case Empty:
		return v1.Empty
	case Underutilized, Surplus:
		return v1.Underutilized
	default:
		return v1.Drifted
	}
}

// Phase is how far a move has come.
type Phase string

// The phases of a move, in order.
const (
	// Settling waits for pods that were on their way when the nodes were tainted.
	Settling Phase = "Settling"
	// Launching waits for the replacements.
	Launching Phase = "Launching"
	// Draining evicts the pods, and deletes each node as it empties.
	Draining Phase = "Draining"
)

// Move is the voluntary removal of some nodes. Each of them carries a copy, so a move outlives a restart.
type Move struct {
	ID    string `json:"id"`
	Cause Cause  `json:"cause"`
	Phase Phase  `json:"phase"`
	// Since is when the phase began.
	Since time.Time `json:"since"`
	Nodes []string  `json:"nodes"`
	// Replacements are the names of claims.
	Replacements []string `json:"replacements,omitempty"`
	// AtLimit marks a move whose nodes go first, because a limit leaves no room for replacements beside them.
	AtLimit bool `json:"atLimit,omitempty"`
	// Moved counts the pods that need a new place, by slot key.
	Moved Slots `json:"moved,omitempty"`
	// Price is what the nodes cost and Saving what the move was planned to save, in USD per hour.
	Price  float64 `json:"price"`
	Saving float64 `json:"saving"`
	// Indirect is what it was planned to add beside its replacements' price: credits on nodes that stay, and
	// commitments that fall idle. It is negative if it puts commitments to use.
	Indirect float64 `json:"indirect,omitempty"`
}
