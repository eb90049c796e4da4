// Package state is the one path from a cluster's objects to decisions. The daemon, its dry run, plan and explain
// all ask it which pools can launch, what the rules know of a node, what to buy and what to remove.
//
// It has no client. Its callers resolve pools, store its records and carry its decisions out.
package state

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// Config is what a State depends on.
type Config struct {
	Cluster *informers.Cluster
	Options *tuning.Options
	Clock   clock.PassiveClock
	// Scheme begins the provider IDs of the cloud's machines. If it is empty, any cloud's count.
	Scheme string
	// FilesOnly is set if no cluster was read, so that a missing object proves nothing.
	FilesOnly bool
	// Changed, unless nil, is called when a pool's status or a record has changed. It must not block.
	Changed func()
}

// State is a cluster together with what Joiner has learned about it. It is safe for concurrent use.
type State struct {
	Config

	mutex              sync.Mutex
	pools              map[api.Ref]*poolState
	outages            outages
	commitments        []cloud.Commitment
	commitmentsUnknown bool
	allocatable        learnedAllocatable
	devices            api.LearnedDevices
	breaker            breaker
	machines           map[string]*cloud.Machine
	listedAt           time.Time
	evictions          api.Evictions
	blocked            []moves.Blocked
	// unwritten is what the rules would have stored about each node, where nothing may be written.
	unwritten map[informers.Key]lifecycle.Changes

	refusals *refusals
	lastPlan atomic.Pointer[LastPlan]
}

// New returns a state in which no pool is resolved yet.
func New(config Config) *State {
	if config.Changed == nil {
		config.Changed = func() {}
	}
	s := &State{
		Config: config, pools: map[api.Ref]*poolState{}, outages: outages{}, allocatable: newLearnedAllocatable(), devices: api.LearnedDevices{},
		breaker: newBreaker(config.Options), unwritten: map[informers.Key]lifecycle.Changes{}, refusals: newRefusals(),
	}
	s.lastPlan.Store(&LastPlan{})
	return s
}

// PoolOf returns the pool that a node names, as it is written, or nil.
func (s *State) PoolOf(node scheduler.NodeInput) *api.Pool {
	if ref, ok := lifecycle.Owner(node); ok {
		if pool := s.Cluster.Pool(ref); pool != nil {
			return pool.Spec
		}
	}
	return nil
}

// Ours reports whether Joiner may touch a node.
func (s *State) Ours(node scheduler.NodeInput) bool {
	return lifecycle.Ours(node, s.PoolOf(node), s.Scheme)
}

// Snapshot returns the cluster with its pools and outages. Pending holds every pod without a node.
func (s *State) Snapshot() *scheduler.Snapshot {
	pools, snapshot, now := s.Cluster.Pools(), s.Cluster.Snapshot(), s.Clock.Now()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	devices, learned := learnDevices(s.devices, snapshot.Nodes)
	if s.devices, snapshot.LearnedDevices = devices, devices; s.allocatable.learn(snapshot.Nodes, s.pools) || learned {
		s.Changed()
	}
	for _, pool := range pools {
		p := s.pool(pool.Spec.Ref)
		planned := scheduler.Pool{Spec: pool.Spec}
		if p.resolved != nil {
			planned.InstanceTypes = s.allocatable.apply(p.resolved, now)
		}
		if notReady := p.notReady(pool.Spec, now); notReady != nil {
			planned.Paused = notReady.Message
		}
		if p.source == pool.Spec && p.problem == nil {
			planned.Spec = p.resolved.Spec
		}
		planned.Spec = planned.Spec.DeepCopy()
		snapshot.Pools = append(snapshot.Pools, planned)
	}
	snapshot.Outages, snapshot.Commitments, snapshot.CommitmentsUnknown = s.outages.current(now), s.commitments, s.commitmentsUnknown
	return snapshot
}

// Facts gathers what the rules know of a node. It returns nil for one that Joiner must leave alone.
func (s *State) Facts(node *scheduler.Node) *lifecycle.Facts {
	pool := s.PoolOf(node.NodeInput)
	if !lifecycle.Ours(node.NodeInput, pool, s.Scheme) || lifecycle.Disowned(node.NodeInput) && !lifecycle.Deleting(node.NodeInput) {
		return nil
	}
	facts := &lifecycle.Facts{
		NodeInput: node.NodeInput, Pool: pool, Cluster: s.Cluster.SnapshotWithoutNodes(),
		SteadySince: s.Cluster.SteadySince(), Now: s.Clock.Now(), Timing: s.Options.Rules(),
	}
	if node.Claim != nil {
		slots, _ := api.Stored[api.Slots](node.Claim.Annotations, api.AnnotationSlots)
		facts.Waiting = s.Cluster.WaitingFor(slots)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	key, plan := informers.KeyOf(node), s.LastPlan()
	facts.Planned, facts.Awaited, facts.Reserved, facts.Slots = plan.awaited != nil, plan.awaited[key], plan.reserved[key], plan.slots[key]
	facts.Machine, facts.MachineListed = s.machines[lifecycle.ProviderID(node.NodeInput)], s.listedAt
	if pool != nil {
		if p := s.pools[pool.Ref]; p != nil && p.source == pool && p.problem == nil {
			facts.Pool, facts.Template = p.resolved.Spec, p.resolved.Template
		}
	}
	if changes, dryRun := s.unwritten[key]; dryRun {
		layOver(facts, changes)
	}
	return facts
}

// SetMachines keeps the cloud's latest listing for the drift rule. It returns that and the one before, by provider ID.
func (s *State) SetMachines(machines []cloud.Machine) (listed, before map[string]*cloud.Machine) {
	listed = make(map[string]*cloud.Machine, len(machines))
	for i := range machines {
		listed[machines[i].ProviderID] = &machines[i]
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	before, s.machines, s.listedAt = s.machines, listed, s.Clock.Now()
	return listed, before
}

// Situation returns what moves are decided from.
func (s *State) Situation() moves.Situation {
	return moves.Situation{
		Snapshot: s.Demand(), Planner: s.Options.Planner, Facts: s.Facts, Price: s.Price, PodsChanged: s.Cluster.PodsChanged,
		Halted: s.Paused, Evictions: s.Evictions(), ReadyTimeout: s.Options.SurgeWait,
		Steer: s.Options.Steer, Now: s.Clock.Now(),
	}
}

// Paused says that a flag stops all moves, or returns "".
func (s *State) Paused(api.Ref, api.Cause) string {
	if s.Options.PauseDisruption {
		return "disruption is paused by --pause-disruption"
	}
	return ""
}
