package main

const (
	rules     = "lifecycle/rules.go"
	startup   = "lifecycle/startup.go"
	due       = "lifecycle/due.go"
	liveness  = "lifecycle/liveness.go"
	drain     = "lifecycle/drain.go"
	changes   = "lifecycle/changes.go"
	terminate = "controller/nodes/terminate.go"
	collector = "controller/collect/collector.go"
	pacing    = "lifecycle/pacing/decide.go"
	call      = "controller/launch/call.go"

	addsFinalizer = "AddFinalizer: f.Node != nil && f.Node.DeletionTimestamp == nil"
)

func one(name, file, old, replacement string) mutation {
	return mutation{name, []edit{{file, old, replacement}}}
}

// mutations are faults that this kind of autoscaler has had in production.
var mutations = []mutation{
	one("finalizer: a Node does not get it", rules, addsFinalizer, "AddFinalizer: false"),
	one("finalizer: it is added to a Node that is being deleted", rules, addsFinalizer, "AddFinalizer: f.Node != nil"),
	one("finalizer: an empty label does not make a node ours", "api/pool.go",
		"name, ok := labels[LabelProvisioner]; ok", `name := labels[LabelProvisioner]; name != ""`),
	one("finalizer: a node without the label is touched", "lifecycle/facts.go",
		"_, labelled := Owner(node); !labelled", "_, labelled := Owner(node); !labelled && false"),
	one("finalizer: the machine of a Node that has gone is not ended", terminate,
		`providerID == "" || !r.holdsMachine(facts)`, `providerID == "" || facts.Node == nil || !r.holdsMachine(facts)`),
	{"finalizer: the delete at a TTL of 0 comes first", []edit{
		{rules, addsFinalizer, addsFinalizer + " && (f.Pool == nil || f.Pool.EmptyAfter == nil || *f.Pool.EmptyAfter > 0)"},
		{"controller/disrupt/disruptor.go", "AddFinalizer: true", "AddFinalizer: false"},
	}},

	one("taint: a new node registers without it", call, "[]corev1.Taint{lifecycle.NoSchedule(api.TaintNotReady)}", "[]corev1.Taint{lifecycle.NoSchedule(api.TaintNotReady)}[:0]"),
	one("taint: it is lifted before the binds", startup, " && f.BinderDone:", ":"),
	one("taint: it is never lifted", startup, " && f.BinderDone:", " && false:"),
	one("taint: other taints go with it", changes, "return slices.Contains(c.RemoveTaints, t.Key)", "return len(c.RemoveTaints) > 0"),

	one("reconciler: a later rule undoes an earlier one", changes, "c.Node.merge(other.Node)", "c.Node = other.Node"),
	one("reconciler: it patches when nothing changed", "controller/write/writer.go", "if equality.Semantic.DeepEqual(before, after) {", "if equality.Semantic.DeepEqual(before, after) && false {"),
	one("reconciler: an edit does not requeue the pool's nodes", "controller/controller.go", "ok && owner == pool {", "ok && owner == pool && false {"),

	one("emptiness: a DaemonSet's pod keeps a node", drain, "if isWorkload(pod) && !stuck(pod, now) {", "if !stuck(pod, now) {"),
	one("emptiness: a new pod leaves the stamp", due, "Edit{DropAnnotations: []string{api.AnnotationEmptySince}}", "Edit{}"),
	one("emptiness: the TTL is not waited for", due, "since.Add(*f.Pool.EmptyAfter)", "since"),
	one("emptiness: a Provisioner without a TTL loses its nodes", rules, "return apply(f, dueRules...).Due",
		"if busy, _ := Occupied(f.Pods, f.Now); !busy && f.hasValidPool() && f.Pool.EmptyAfter == nil && InService(f.NodeInput) && !Deleting(f.NodeInput) {\nreturn api.Empty\n}\nreturn apply(f, dueRules...).Due"),
	one("emptiness: a node that is not Ready counts as empty", due, "f.Awaited || !IsReady(f.Node) ||", "f.Awaited ||"),
	one("emptiness: a node that pods wait for counts as empty", due, "occupied || f.Awaited ||", "occupied ||"),
	one("emptiness: an unreadable stamp is not replaced", due, "if !stamped {\n\t\tsince = f.Now", `if !stamped && f.Node.Annotations[api.AnnotationEmptySince] == "" {`+"\nsince = f.Now"),

	one("expiry: a node goes at half its TTL", due, "Born(f.NodeInput).Add(*ttl)", "Born(f.NodeInput).Add(*ttl / 2)"),
	one("expiry: an expired node is never due", due, "return f.dueAt(expires, api.Expired)", "return f.dueAt(expires.Add(time.Hour), api.Expired)"),

	one("moves: a single replica is evicted before its successor is Ready", pacing, "case placed && surge:", "case placed && surge && false:"),
	one("moves: a workload has no budget", pacing, "if serving && !together {", "if serving && !together && false {"),
	one("moves: a released pod is not given back", "controller/evict/send.go", "add(round.Restore, e.Write.Restore)", "add(nil, e.Write.Restore)"),

	one("liveness: a machine goes before its timeout", liveness, "Add(timeout + time.Second)", "Add(timeout / 2)"),
	one("liveness: a machine that never joins stays", liveness, "Add(timeout + time.Second)", "Add(timeout * 100)"),
	one("liveness: a node that never turns Ready stays", liveness, "max(timeout, f.InitializationTimeout)", "max(timeout, 100*f.InitializationTimeout)"),
	one("liveness: a node that lost contact is removed", liveness, "if f.taintedBeforeUse() {", "if f.taintedBeforeUse() || f.Node != nil && !IsReady(f.Node) {"),
	one("liveness: there is no back-off", "controller/state/backoff.go", "now.Add(s.Options.Backoff(b.Failures))", "now.Add(time.Millisecond)"),

	one("snapshot: planning changes the pool", "scheduler/solve.go", "e := newEngine(snapshot, snapshot.Pending, options, true)",
		"for _, pool := range snapshot.Pools {\npool.Spec.Weight++\n}\ne := newEngine(snapshot, snapshot.Pending, options, true)"),
	one("snapshot: an edit abandons a launch", liveness, "f.Node == nil && f.Claim.Is(v1.Registered)",
		"f.Node == nil && (f.Claim.Is(v1.Registered) || f.Template != nil && f.templateDrift() != nil)"),
	one("snapshot: launches in flight are planned again", "informers/snapshot.go", "snapshot.Nodes = c.allNodes()",
		"for _, node := range c.allNodes() {\nif node.Node != nil {\nsnapshot.Nodes = append(snapshot.Nodes, node)\n}\n}"),

	one("missing nodes: their pods hold provisioning up", "informers/snapshot.go", "snapshot.Nodes = c.allNodes()",
		"snapshot.Nodes = c.allNodes()\nfor name := range c.podsByNode {\nif c.nodes.named(name) == nil {\nreturn &snapshot\n}\n}"),
	one("missing nodes: their pods count in a spread", "informers/snapshot.go", "snapshot.Nodes = c.allNodes()",
		`snapshot.Nodes = c.allNodes()
		for name, pods := range c.podsByNode {
			if c.nodes.named(name) == nil {
				ghost := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}
				ghost.Name, ghost.Labels = name, map[string]string{corev1.LabelTopologyZone: "us-east-1a"}
				snapshot.Nodes = append(snapshot.Nodes, scheduler.NewNode(scheduler.NodeInput{Node: ghost, Pods: pods}))
			}
		}`),

	one("termination: there is no cordon", rules, "apply(f, finalizer, cordon)", "apply(f, finalizer)"),
	one("termination: pods are deleted past their PDB", "controller/evict/send.go", "e.Write.Evict(ctx, pod)", "e.Write.DeletePod(ctx, pod, pod.GracePeriod)"),
	{"termination: a protected pod is evicted", []edit{
		{drain, "if protection.Holds() {", "if protection.Holds() && false {"},
		{"controller/evict/send.go", "current.Protection(e.Clock.Now()).Holds() {", "false {"},
	}},
	one("termination: daemons do not go last", drain, "tier = 2", "tier = 0"),
	one("termination: the machine ends before the drain", terminate, "if facts.Node != nil && !m.terminated {", "if facts.Node != nil && false {"),
	one("termination: the finalizer goes before the machine", terminate, "err = r.Cloud.Terminate(ctx, providerID)", "return true, nil"),
	one("termination: a leaked machine is not collected", collector, "if len(leaked) == 0 {", "if len(leaked) >= 0 {"),
	one("termination: a claim without a machine is not collected", collector, `node.Claim.Status.ProviderID != "" &&`, "false &&"),

	one("launch: the call is repeated under a new ID", call, "return l.Cloud.Launch(ctx, launch)", "launch.ID += rand.Text()\nreturn l.Cloud.Launch(ctx, launch)"),
	one("limits: they are not kept", "scheduler/offer_limits.go", "if more > 0 && used+more > limit.value {", "if more > 0 && used+more > 2*limit.value {"),
	one("budgets: they are not kept", "api/budget.go", "count := parsed.amount\n", "count := parsed.amount + 5\n"),
	one("binds: anti-affinity is not checked", "scheduler/place_check.go", " && h.hasNoConflict(class) && (h.node == nil", " && (h.node == nil"),
	one("lease: a frozen leader goes on writing", "controller/leader/leader.go", "!e.options.Disabled && (renewed == nil", "false && (renewed == nil"),
}
