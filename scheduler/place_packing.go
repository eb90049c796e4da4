package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/scheduler/internal/intern"
	"joiner.dev/joiner/scheduler/pack"
)

// plenty is the room for volumes on a machine without a limit.
const plenty = 1 << 40

// packing turns lots into a problem for the packer.
type packing struct {
	*engine
	problem pack.Problem
	// The dimensions are resources, and then volumes of each driver.
	resources []corev1.ResourceName
	drivers   []string
	audiences []audience
	// bins has the opening behind each of the problem's bins.
	bins []opening
}

// audience is the offers that the pods of some lots can use.
type audience struct {
	reach *reach
	sites []*site
}

func (e *engine) newPacking(lots []*lot) *packing {
	p := &packing{engine: e, problem: pack.Problem{NearTie: e.options.NearTie}}
	p.findDimensions(lots)
	p.addItems(lots)
	p.addBins()
	return p
}

// solve returns the nodes to buy. Their parts index the batches.
func (p *packing) solve() []*proposal {
	var proposals []*proposal
	for _, load := range pack.Solve(p.problem) {
		proposals = append(proposals, &proposal{opening: p.bins[load.Bin], parts: load.Parts})
	}
	return proposals
}

func (p *packing) findDimensions(lots []*lot) {
	for _, l := range lots {
		for name := range l.kind.shape.requests.all {
			if !slices.Contains(p.resources, name) {
				p.resources = append(p.resources, name)
			}
		}
		for _, driver := range l.kind.drivers {
			if !slices.Contains(p.drivers, driver) {
				p.drivers = append(p.drivers, driver)
			}
		}
	}
}

func (p *packing) addItems(lots []*lot) {
	type id struct {
		reach *reach
		sites string
	}
	audiences, tokens := map[id]int{}, newTokenizer(lots)
	for _, l := range lots {
		var sites intern.Key
		for _, s := range l.sites {
			sites = sites.Int(int64(s.index))
		}
		key := id{l.kind.reach, string(sites)}
		if _, known := audiences[key]; !known {
			audiences[key], p.audiences = len(p.audiences), append(p.audiences, audience{l.kind.reach, l.sites})
		}
		size := make([]float64, 0, len(p.resources)+len(p.drivers))
		for _, name := range p.resources {
			size = append(size, float64(l.kind.shape.requests.get(name)))
		}
		for _, driver := range p.drivers {
			size = append(size, float64(l.kind.volumesOf(driver)))
		}
		p.problem.Items = append(p.problem.Items, pack.Item{Size: size, Count: l.count, Audience: audiences[key], Rules: tokens.rules(l)})
	}
}

func (p *packing) addBins() {
	p.problem.Audiences = make([][]bool, len(p.audiences))
	for _, s := range p.sites {
		var present []int
		for i, a := range p.audiences {
			if slices.Contains(a.sites, s) {
				present = append(present, i)
			}
		}
		if len(present) == 0 {
			continue
		}
		for _, lookalikes := range p.shelves(s, present) {
			for _, b := range p.flexible(s, lookalikes) {
				p.bins, p.problem.Bins = append(p.bins, opening{s, b.offer}), append(p.problem.Bins, b.Bin)
				for i, a := range p.audiences {
					p.problem.Audiences[i] = append(p.problem.Audiences[i], slices.Contains(present, i) && a.reach.allows(s.template, b.offer))
				}
			}
		}
	}
}

// sized is an offer as the packer sees it.
type sized struct {
	pack.Bin
	offer *offer
}

// shelves groups what can be bought in a site by the audiences that may use it, cheapest first.
func (p *packing) shelves(s *site, audiences []int) [][]sized {
	var shelves [][]sized
	byUsers := map[string]int{}
	var users intern.Key
	for _, o := range s.stock {
		users = users[:0]
		for _, i := range audiences {
			if p.audiences[i].reach.allows(s.template, o) {
				users = users.Int(int64(i))
			}
		}
		if len(users) == 0 || !s.runsDaemons(o) || !p.buyable(s.market, o) {
			continue
		}
		i, known := byUsers[string(users)]
		if !known {
			i, shelves = len(shelves), append(shelves, nil)
			byUsers[string(users)] = i
		}
		// The same machine in another zone adds nothing.
		if n := len(shelves[i]); n == 0 || shelves[i][n-1].offer.machine != o.machine {
			shelves[i] = append(shelves[i], sized{pack.Bin{Price: o.Price, Room: p.room(s, o.machine)}, o})
		}
	}
	return shelves
}

func (p *packing) room(s *site, m *machine) []float64 {
	room := make([]float64, 0, len(p.resources)+len(p.drivers))
	for _, name := range p.resources {
		room = append(room, float64(max(0, m.allocatable.get(name)-s.overhead.get(name))))
	}
	for _, driver := range p.drivers {
		if limit, ok := m.VolumeLimits[driver]; ok {
			room = append(room, float64(limit))
		} else {
			room = append(room, plenty)
		}
	}
	return room
}
