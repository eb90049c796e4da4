// Package scheduler decides where pods go and which machines to buy for them. It is pure: a [Snapshot] goes in, a
// [Plan] comes out, and equal snapshots give equal plans. docs/scheduling.md has the rules.
//
// # Stages
//
// [Solve], in solve.go, runs these stages. Each file's prefix names its stage.
//
//	input_   A Parser reduces API objects once, as they arrive. Equal pods share one Shape.
//	model_   The engine models the cluster: hosts, pod classes and topology counters. It can undo every change.
//	offer_   Each pool's offerings are filtered and grouped. Limits and minValues bound what a node may become.
//	place_   Gangs go first, whole or not at all. Pods take their slots, then free room. The rest are packed onto new nodes by package pack.
//	refine_  New nodes change zones and exchange pods, so that replicas do not fail together.
//	result_  The model becomes a Plan: new nodes with their fallbacks, and a reason for each pod without a place.
//
// The other entry points use the same model.
//
//	solve_   PlanStatic plans empty nodes, and SizeForArrivals leaves room for jobs that are expected.
//	bind_    Bindings and DaemonBindings say which pods can be bound to new nodes now.
//	whatif_  A Trial asks what removing nodes would do, and a Forecast where evicted pods would go.
//
// # Nouns
//
//	pendingPod      A pod to place.
//	podClass        Pods that are equal in every rule. Giving up a preference leads to a more relaxed class.
//	nodeConstraint  The nodes that a class's selectors, volumes and tolerations allow.
//	host            A node in the model: one of the snapshot, or a planned one.
//	counter         The pods of one spread constraint or affinity term, counted by topology domain.
//	deviceUse       Resource claims that are allocated together from a node's devices.
//	virtual pod     A pod that does not exist. It stands for headroom, a buffer or a request.
//	slot            Room that an earlier plan bought for a pod. It is stored on the NodeClaim.
//	offer           An instance type in one zone, with one capacity type and price.
//	poolCatalog     The offers that meet one pool's requirements.
//	labelVariant    A poolCatalog with a value chosen for each custom label.
//	offerGroup      The offers of a labelVariant that have the same topology domains and DaemonSets.
//	fallback        Another offer that a planned node's launch may pick.
//	podBatch        Pods of one class that go to the same domains. It is one item for the packer.
package scheduler
