package scheduler

// UnsafeToOpen reports which of the nodes should keep Joiner's taint for now. Such a node has a slot for a pod that
// only kube-scheduler may bind, and kube-scheduler could fill it with pods that are waiting for other new nodes.
func UnsafeToOpen(snapshot *Snapshot, nodes []*Node) map[string]bool {
	slotted := map[slotKey]bool{}
	for _, node := range snapshot.Nodes {
		if node.State != Leaving && (node.starting() || node.tainted) {
			for key := range node.slots {
				slotted[key] = true
			}
		}
	}
	storage := &storageIndex{Snapshot: snapshot}
	delegated, bindable := map[slotKey]bool{}, map[slotKey]*Shape{}
	for _, pod := range snapshot.Pending {
		switch {
		case pod.NodeName != "" || !slotted[pod.slot]:
		case pod.Bindable() && !storage.awaitsVolume(pod) && !snapshot.mayNeedAllocation(pod):
			bindable[pod.slot] = pod.Shape
		default:
			delegated[pod.slot] = true
		}
	}
	unsafe := map[string]bool{}
	for _, node := range nodes {
		for key := range node.slots {
			if delegated[key] {
				unsafe[node.Name] = node.fitsAny(bindable)
				break
			}
		}
	}
	return unsafe
}

func (s *storageIndex) awaitsVolume(pod *Pod) bool {
	if len(pod.Claims) == 0 {
		return false
	}
	volumes, _ := s.resolve(pod)
	return volumes != nil && volumes.unbound
}

// fitsAny reports whether a pod of one of the shapes would fit the node without Joiner's taint.
func (n *Node) fitsAny(shapes map[slotKey]*Shape) bool {
	for _, shape := range shapes {
		if n.actual.allocatable.holds(&n.used, &shape.requests) && shape.tolerations.pass(n.expected.taints, false) && shape.nodes.matches(&n.actual) {
			return true
		}
	}
	return false
}
