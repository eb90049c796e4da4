package page

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"

	"joiner.dev/joiner/scheduler"
)

// colours is how many page.css has for workloads.
const colours = 10

// palette gives the largest workloads a colour each, and all others one together.
type palette struct {
	classes map[string]string
	legend  []legendEntry
	sizes   map[*scheduler.Shape]size
}

type legendEntry struct{ Class, Name string }

func newPalette(nodes []Node) *palette {
	p := &palette{classes: map[string]string{}, sizes: map[*scheduler.Shape]size{}}
	weights := map[string]float64{}
	for _, node := range nodes {
		for _, pod := range node.pods {
			const gibPerCore = 4
			weights[workloadOf(pod)] += p.sizeOf(pod).cpu + p.sizeOf(pod).memory/gibPerCore
		}
	}
	names := slices.SortedFunc(maps.Keys(weights), func(a, b string) int { return cmp.Or(cmp.Compare(weights[b], weights[a]), cmp.Compare(a, b)) })
	var taken [colours]bool
	for _, name := range slices.Sorted(slices.Values(names[:min(colours, len(names))])) {
		// The name decides where it can, so that a workload keeps its colour while others come and go.
		hash := fnv.New32a()
		hash.Write([]byte(name))
		colour := hash.Sum32() % colours
		for taken[colour] {
			colour = (colour + 1) % colours
		}
		taken[colour], p.classes[name] = true, fmt.Sprint("c", colour)
		p.legend = append(p.legend, legendEntry{p.classes[name], name})
	}
	if others := len(names) - colours; others > 0 {
		p.legend = append(p.legend, legendEntry{"other", fmt.Sprintf("%d more", others)})
	}
	p.legend = append(p.legend, legendEntry{"daemons", "DaemonSets"}, legendEntry{"free", "idle"})
	return p
}

func (p *palette) class(workload string) string { return cmp.Or(p.classes[workload], "other") }

func (p *palette) sizeOf(pod *scheduler.Pod) size {
	s, known := p.sizes[pod.Shape]
	if !known {
		s = sizeOf(pod.Requests())
		p.sizes[pod.Shape] = s
	}
	return s
}
