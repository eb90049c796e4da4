package pack_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/scheduler/pack"
)

func randomProblem(seed uint64, items, sizes int) pack.Problem {
	random := rand.New(rand.NewPCG(seed, 0))
	problem := pack.Problem{BinSets: make([][]bool, 3), NearTie: 0.01}
	for i := range 12 {
		room := []float64{float64(1000 * (1 + random.IntN(16))), float64(1000 * (1 + random.IntN(16))), 40}
		problem.Bins = append(problem.Bins, pack.Bin{Price: room[0] + room[1]*random.Float64(), Room: room})
		for a := range problem.BinSets {
			problem.BinSets[a] = append(problem.BinSets[a], i < 3 && i == a || random.IntN(2) == 0)
		}
	}
	for i := range items {
		size := func() float64 { return float64(1000 / sizes * random.IntN(sizes+1)) }
		item := pack.Item{Size: []float64{size(), size(), 1}, Count: 1 + random.IntN(12), BinSet: random.IntN(3)}
		switch random.IntN(8) {
		case 0, 1, 2:
			item.Rules = []pack.Rule{{Token: 10 + i, Adds: 1, Max: 1 + random.IntN(3)}}
		case 3:
			item.Rules = []pack.Rule{{Token: random.IntN(3), Adds: random.IntN(2), Max: []int{1, 2, pack.Unbounded}[random.IntN(3)]}}
		}
		problem.Items = append(problem.Items, item)
	}
	return problem
}

func requireValid(t *testing.T, problem pack.Problem, loads []pack.Load) {
	packed := make([]int, len(problem.Items))
	for _, load := range loads {
		used, tokens := make([]float64, 3), map[int]int{}
		for _, part := range load.Parts {
			item := problem.Items[part.Item]
			require.True(t, part.Count > 0 && problem.BinSets[item.BinSet][load.Bin])
			packed[part.Item] += part.Count
			for d := range used {
				used[d] += item.Size[d] * float64(part.Count)
				require.LessOrEqual(t, used[d], problem.Bins[load.Bin].Room[d])
			}
			for _, rule := range item.Rules {
				tokens[rule.Token] += rule.Adds * part.Count
			}
		}
		for _, part := range load.Parts {
			for _, rule := range problem.Items[part.Item].Rules {
				require.LessOrEqual(t, tokens[rule.Token], rule.Max)
			}
		}
	}
	for i, item := range problem.Items {
		require.Equal(t, item.Count, packed[i])
	}
}

func TestEveryItemIsPackedWithinTheRules(t *testing.T) {
	for name, shape := range map[string]struct{ seeds, items, sizes int }{
		"few items": {100, 6, 10}, "many items of few sizes": {4, 300, 2}, "many sizes": {4, 700, 1000},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(shape.seeds) {
				problem := randomProblem(seed, shape.items, shape.sizes)
				requireValid(t, problem, pack.Solve(problem))
			}
		})
	}
}

func TestSmallItemsFillTheGapsThatLargeOnesLeave(t *testing.T) {
	loads := pack.Solve(pack.Problem{
		Bins: []pack.Bin{{Price: 1, Room: []float64{100}}}, BinSets: [][]bool{{true}},
		Items: []pack.Item{{Size: []float64{51}, Count: 6}, {Size: []float64{27}, Count: 6}, {Size: []float64{26}, Count: 6}, {Size: []float64{23}, Count: 12}},
	})
	assert.Len(t, loads, 9, "largest first would need 11")
}

func TestAnItemThatFitsNoBinIsLeftOut(t *testing.T) {
	loads := pack.Solve(pack.Problem{
		Bins: []pack.Bin{{Price: 1, Room: []float64{10}}}, BinSets: [][]bool{{true}, {false}},
		Items: []pack.Item{{Size: []float64{11}, Count: 1}, {Size: []float64{1}, Count: 1, BinSet: 1}, {Size: []float64{5}, Count: 2}},
	})
	assert.Equal(t, []pack.Load{{Bin: 0, Parts: []pack.Part{{Item: 2, Count: 2}}}}, loads)
}
