package scheduler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/scheduler/internal/intern"
	"joiner.dev/joiner/scheduler/pack"
)

// unlimitedVolumes is the room for volumes on a machine without a limit.
const unlimitedVolumes = 1 << 40

// packProblem turns batches into a problem for the packer.
type packProblem struct {
	*engine
	problem pack.Problem
	// The dimensions are resources, then volumes of each driver, and then devices.
	resources []corev1.ResourceName
	drivers   []string
	claims    deviceDimensions
	offerSets []offerSet
	// bins has the purchase behind each of the problem's bins.
	bins []purchase
}

// offerSet is the offers that the pods of some batches can use. It becomes one of the packer's BinSets.
type offerSet struct {
	constraint *nodeConstraint
	groups     []*offerGroup
}

func (e *engine) newPackProblem(batches []*podBatch) *packProblem {
	p := &packProblem{engine: e, problem: pack.Problem{NearTie: e.options.NearTie}, claims: e.newDeviceDimensions(batches)}
	p.findDimensions(batches)
	p.addItems(batches)
	p.addBins()
	return p
}

// solve returns the nodes to buy. Their parts index the batches.
func (p *packProblem) solve() []*packedNode {
	var nodes []*packedNode
	for _, load := range pack.Solve(p.problem) {
		nodes = append(nodes, &packedNode{purchase: p.bins[load.Bin], parts: load.Parts})
	}
	return nodes
}

func (p *packProblem) findDimensions(batches []*podBatch) {
	for _, batch := range batches {
		for name := range batch.class.shape.requests.all {
			if !slices.Contains(p.resources, name) {
				p.resources = append(p.resources, name)
			}
		}
		for _, driver := range batch.class.drivers {
			if !slices.Contains(p.drivers, driver) {
				p.drivers = append(p.drivers, driver)
			}
		}
	}
}

func (p *packProblem) addItems(batches []*podBatch) {
	type id struct {
		constraint *nodeConstraint
		groups     string
	}
	offerSets, tokens := map[id]int{}, newTokenizer(batches)
	for _, batch := range batches {
		var groups intern.Key
		for _, group := range batch.groups {
			groups = groups.Int(int64(group.index))
		}
		key := id{batch.class.constraint, string(groups)}
		if _, known := offerSets[key]; !known {
			offerSets[key], p.offerSets = len(p.offerSets), append(p.offerSets, offerSet{batch.class.constraint, batch.groups})
		}
		size := make([]float64, 0, len(p.resources)+len(p.drivers))
		for _, name := range p.resources {
			size = append(size, float64(batch.class.shape.requests.get(name)))
		}
		for _, driver := range p.drivers {
			size = append(size, float64(batch.class.volumesOf(driver)))
		}
		size = p.claims.appendSize(size, batch.class.devices)
		p.problem.Items = append(p.problem.Items, pack.Item{Size: size, Count: batch.count, BinSet: offerSets[key], Rules: tokens.rules(batch)})
	}
}

func (p *packProblem) addBins() {
	p.problem.BinSets = make([][]bool, len(p.offerSets))
	for _, group := range p.groups {
		var usable []int
		for i, a := range p.offerSets {
			if slices.Contains(a.groups, group) {
				usable = append(usable, i)
			}
		}
		if len(usable) == 0 {
			continue
		}
		for _, list := range p.binLists(group, usable) {
			for _, b := range p.withAlternatives(group, list) {
				p.bins, p.problem.Bins = append(p.bins, purchase{group, b.offer}), append(p.problem.Bins, b.Bin)
				for i, a := range p.offerSets {
					p.problem.BinSets[i] = append(p.problem.BinSets[i], slices.Contains(usable, i) && a.constraint.allowsOffer(group.labelVariant, b.offer))
				}
			}
		}
	}
}

// offerBin is an offer as the packer sees it.
type offerBin struct {
	pack.Bin
	offer *offer
}

// binLists returns a group's buyable offers as bins, cheapest first, with one list for each combination of offer sets
// that allows them.
func (p *packProblem) binLists(group *offerGroup, offerSets []int) [][]offerBin {
	var lists [][]offerBin
	byUsers := map[string]int{}
	var users intern.Key
	for _, o := range group.members {
		users = users[:0]
		for _, i := range offerSets {
			if p.offerSets[i].constraint.allowsOffer(group.labelVariant, o) {
				users = users.Int(int64(i))
			}
		}
		if len(users) == 0 || !group.fitsDaemons(o) || !p.buyable(group.poolCatalog, o) {
			continue
		}
		i, known := byUsers[string(users)]
		if !known {
			i, lists = len(lists), append(lists, nil)
			byUsers[string(users)] = i
		}
		// The same machine in another zone adds nothing.
		if n := len(lists[i]); n == 0 || lists[i][n-1].offer.instanceType != o.instanceType {
			lists[i] = append(lists[i], p.binsOf(group, o)...)
		}
	}
	for _, list := range lists {
		slices.SortStableFunc(list, func(a, b offerBin) int { return cmp.Compare(a.Price, b.Price) })
	}
	return lists
}

// binsOf returns an offer as one bin or, if its price grows with its load, as one for each of several loads.
func (p *packProblem) binsOf(group *offerGroup, o *offer) []offerBin {
	room, credits, overhead := p.room(group, o.instanceType), o.instanceType.Credits, group.overhead.common[cpu]
	at, full := slices.Index(p.resources, corev1.ResourceCPU), o.instanceType.allocatable.common[cpu]
	if at < 0 || credits.At(full) == 0 {
		return []offerBin{{pack.Bin{Price: o.priceAt(overhead), Room: room}, o}}
	}
	var bins []offerBin
	free := max(overhead, int64(credits.BaselineCPUs*1000))
	for tier := range int64(creditTiers + 1) {
		load := free + (full-free)*tier/creditTiers
		room = slices.Clone(room)
		room[at] = float64(load - overhead)
		bins = append(bins, offerBin{pack.Bin{Price: o.priceAt(load), Room: room}, o})
	}
	return bins
}

func (p *packProblem) room(group *offerGroup, t *instanceType) []float64 {
	room := make([]float64, 0, len(p.resources)+len(p.drivers))
	for _, name := range p.resources {
		room = append(room, float64(max(0, t.allocatable.get(name)-group.overhead.get(name))))
	}
	for _, driver := range p.drivers {
		if limit, ok := t.VolumeLimits[driver]; ok {
			room = append(room, float64(limit))
		} else {
			room = append(room, unlimitedVolumes)
		}
	}
	return p.claims.appendRoom(room, t, group.devices)
}
