package instancetype

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cloud/catalog/catalogtest"
)

func TestEstimatesKeepUnknownTypesInOrder(t *testing.T) {
	var listed, estimated []float64
	for _, entry := range catalogtest.Common().Entries() {
		info := &Info{Hardware: *entry.Hardware}
		info.complete(nil)
		listed, estimated = append(listed, entry.Offerings[0].Price), append(estimated, info.EstimatedPrice)
	}
	var ordered, pairs, worst float64
	for i := range listed {
		worst = max(worst, math.Abs(math.Log2(estimated[i]/listed[i])))
		for j := range listed {
			if listed[i] < listed[j] {
				if pairs++; estimated[i] < estimated[j] {
					ordered++
				}
			}
		}
	}
	t.Logf("%d types: %.1f%% of pairs in order; the worst estimate is off by a factor of %.2f", len(listed), 100*ordered/pairs, math.Exp2(worst))
	require.Greater(t, ordered/pairs, 0.95)
	require.Less(t, worst, 1.0)
}
