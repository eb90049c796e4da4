package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/scheduler"
)

// A zone shows its first nodes, and folds the others in groups, which a browser lays out only once opened.
const firstNodes, foldedNodes = 12, 100

// The measures of a node's two bars. page.html has them too.
const barLength, barHeight, memoryTop = 1000, 14, 18

type zone struct {
	Name, Summary string
	First         []card
	Folded        []folded
}

type folded struct {
	Title string
	Cards []card
}

type card struct {
	Name, Machine, State, Price, Waste, CPU, Memory, Count, Pods string
	Blocks                                                       []blocks
}

// blocks are one workload's pods in both bars.
type blocks struct{ Class, Path, Title string }

// zones sorts the nodes by zone, and within one the dearest first.
func zones(nodes []Node, colours *palette) []zone {
	byZone := map[string][]Node{}
	for _, node := range nodes {
		name := cmp.Or(node.zone, "zone not known yet")
		byZone[name] = append(byZone[name], node)
	}
	var all []zone
	for _, name := range slices.Sorted(maps.Keys(byZone)) {
		members := byZone[name]
		slices.SortFunc(members, func(a, b Node) int { return cmp.Or(cmp.Compare(b.price, a.price), compareNames(a.name, b.name)) })
		var sum totals
		cards := make([]card, len(members))
		for i, node := range members {
			sum.add(node)
			cards[i] = newCard(node, colours)
		}
		z := zone{Name: name, First: cards[:min(firstNodes, len(cards))], Summary: fmt.Sprintf("%s · %.3f USD/h", quantity.Count(len(cards), "node"), sum.price)}
		for from := firstNodes; from < len(cards); from += foldedNodes {
			to := min(from+foldedNodes, len(cards))
			z.Folded = append(z.Folded, folded{fmt.Sprintf("Nodes %d to %d", from+1, to), cards[from:to]})
		}
		all = append(all, z)
	}
	return all
}

func newCard(n Node, colours *palette) card {
	c := card{
		Name: n.name, Machine: strings.Trim(n.instanceType+" · "+n.capacityType, " ·"), State: n.state, Price: fmt.Sprintf("%.4f", n.price),
		Waste: percent(n.waste(), n.price), CPU: percent(n.used.cpu, n.room.cpu), Memory: percent(n.used.memory, n.room.memory),
		Count: quantity.Count(len(n.pods), "pod"),
	}
	byWorkload, daemons := map[string][]*scheduler.Pod{}, n.used
	for _, pod := range n.pods {
		workload, s := workloadOf(pod), colours.sizeOf(pod)
		byWorkload[workload], daemons = append(byWorkload[workload], pod), daemons.plus(size{-s.cpu, -s.memory})
	}
	b := bars{room: n.room}
	c.Blocks = append(c.Blocks, blocks{"daemons", b.draw(daemons), "DaemonSets: " + daemons.String()})
	var names []string
	for _, workload := range slices.Sorted(maps.Keys(byWorkload)) {
		var path strings.Builder
		var sum size
		for _, pod := range byWorkload[workload] {
			path.WriteString(b.draw(colours.sizeOf(pod)))
			sum, names = sum.plus(colours.sizeOf(pod)), append(names, pod.Namespace+"/"+pod.Name)
		}
		title := fmt.Sprintf("%s: %s, %s", workload, quantity.Count(len(byWorkload[workload]), "pod"), sum)
		c.Blocks = append(c.Blocks, blocks{colours.class(workload), path.String(), title})
	}
	c.Pods = strings.Join(names, ", ")
	return c
}

func (s size) String() string {
	return fmt.Sprintf("%.2f CPU, %.2f GiB", max(0, s.cpu), max(0, s.memory))
}

// bars fills a node's two bars from the left.
type bars struct{ room, filled size }

// draw returns the outlines of one more block in each bar.
func (b *bars) draw(s size) string {
	block := func(top int, from, length, room float64) string {
		if room <= 0 || length < 1e-6 {
			return ""
		}
		left, right := min(1, from/room)*barLength, min(1, (from+length)/room)*barLength
		return fmt.Sprintf("M%.0f %dH%.0fv%dH%.0fz", left, top, right, barHeight, left)
	}
	path := block(0, b.filled.cpu, s.cpu, b.room.cpu) + block(memoryTop, b.filled.memory, s.memory, b.room.memory)
	b.filled = b.filled.plus(s)
	return path
}
