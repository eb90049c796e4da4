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

// podIndex groups pods under a value. It keeps the order of their arrival, which the planner sorts fastest.
type podIndex map[string][]*scheduler.Pod

func (x podIndex) add(value string, pod *scheduler.Pod) { x[value] = append(x[value], pod) }

func (x podIndex) remove(value string, pod *scheduler.Pod) {
	if i := slices.Index(x[value], pod); i >= 0 {
		x[value] = slices.Delete(x[value], i, i+1)
	}
	if len(x[value]) == 0 {
		delete(x, value)
	}
}
