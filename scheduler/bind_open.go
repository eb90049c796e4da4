package scheduler

// UnsafeToOpen reports which of the nodes keep room for a pod that only kube-scheduler may bind, while pods that
// would fit there still wait for their own nodes. Opened now, such a node could fill up with the wrong pods.
func UnsafeToOpen(snapshot *Snapshot, nodes []*Node) map[string]bool {
	coming := map[slotKey]bool{}
	for _, node := range snapshot.Nodes {
		if node.State != Leaving && (node.starting() || node.tainted) {
			for key := range node.slots {
				coming[key] = true
			}
		}
	}
	storage := &storageIndex{Snapshot: snapshot}
	delegated, rivals := map[slotKey]bool{}, map[slotKey]*Shape{}
	for _, pod := range snapshot.Pending {
		switch {
		case pod.NodeName != "" || !coming[pod.slot]:
		case pod.Bindable() && !storage.awaitsVolume(pod):
			rivals[pod.slot] = pod.Shape
		default:
			delegated[pod.slot] = true
		}
	}
	contested := map[string]bool{}
	for _, node := range nodes {
		for key := range node.slots {
			if delegated[key] {
				contested[node.Name] = node.attracts(rivals)
				break
			}
		}
	}
	return contested
}

func (s *storageIndex) awaitsVolume(pod *Pod) bool {
	if len(pod.Claims) == 0 {
		return false
	}
	volumes, _ := s.resolve(pod)
	return volumes != nil && volumes.unbound
}

// attracts reports whether a pod of one of the shapes fits the node once it is open.
func (n *Node) attracts(shapes map[slotKey]*Shape) bool {
	for _, shape := range shapes {
		if n.actual.allocatable.holds(&n.used, &shape.requests) && shape.tolerations.pass(n.expected.taints, false) && shape.nodes.matches(&n.actual) {
			return true
		}
	}
	return false
}
