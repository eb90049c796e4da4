package informers

import (
	"slices"

	"joiner.dev/joiner/scheduler"
)

// index groups the names of objects under a value.
type index map[string]map[string]struct{}

func (x index) add(value, name string) {
	if x[value] == nil {
		x[value] = map[string]struct{}{}
	}
	x[value][name] = struct{}{}
}

func (x index) remove(value, name string) {
	delete(x[value], name)
	if len(x[value]) == 0 {
		delete(x, value)
	}
}

// podSet keeps pods in about the order of their arrival, which the planner sorts fastest.
type podSet struct {
	pods      []*scheduler.Pod
	positions map[*scheduler.Pod]int
}

// pendingIndex groups the pods without a node by slot key. One key may have all of them.
type pendingIndex map[string]*podSet

func (x pendingIndex) add(pod *scheduler.Pod) {
	key := pod.SlotKey()
	set := x[key]
	if set == nil {
		set = &podSet{positions: map[*scheduler.Pod]int{}}
		x[key] = set
	}
	set.positions[pod], set.pods = len(set.pods), append(set.pods, pod)
}

func (x pendingIndex) remove(pod *scheduler.Pod) {
	set := x[pod.SlotKey()]
	at, last := set.positions[pod], len(set.pods)-1
	set.pods[at], set.positions[set.pods[last]] = set.pods[last], at
	delete(set.positions, pod)
	if set.pods = slices.Delete(set.pods, last, last+1); last == 0 {
		delete(x, pod.SlotKey())
	}
}
