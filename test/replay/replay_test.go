package replay_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/catalog/catalogtest"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/test/replay"
)

// docs/development.md describes the variables.
func TestTrace(t *testing.T) {
	name := os.Getenv("TRACE")
	if name == "" {
		t.Skip("set TRACE to a file or to the name of a profile")
	}
	setup := replay.Setup{Catalog: catalog.Builtin(), Options: func(options *tuning.Options) {
		flags := pflag.NewFlagSet("FLAGS", pflag.ContinueOnError)
		options.AddProvisioningFlags(flags)
		options.AddRemovalFlags(flags)
		require.NoError(t, flags.Parse(strings.Fields(os.Getenv("FLAGS"))))
	}}
	if path := os.Getenv("CATALOG"); path != "" {
		var err error
		setup.Catalog, err = catalog.Load(path)
		require.NoError(t, err)
	}
	if os.Getenv("VERBOSE") != "" {
		setup.Log = os.Stdout
	}
	trace, err := traceNamed(name, setup.Catalog)
	require.NoError(t, err)
	if path := os.Getenv("WRITE"); path != "" {
		require.NoError(t, trace.Save(path))
		return
	}
	// The heap is small and mostly garbage, so collecting less often saves a tenth of the time.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	line, err := json.Marshal(replay.Play(t, trace, setup))
	require.NoError(t, err)
	fmt.Println(string(line))
}

func traceNamed(name string, offered *catalog.Catalog) (*replay.Trace, error) {
	profile, generated := replay.Profiles[name]
	if !generated {
		return replay.Load(name)
	}
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SEED"), "1"), 10, 64)
	if err != nil {
		return nil, err
	}
	return replay.Generate(profile, seed, offered)
}

func TestMovingLoadStaysCheapWithFewEvictions(t *testing.T) {
	trace, err := replay.Generate(replay.Profiles["small"], 1, catalogtest.Common())
	require.NoError(t, err)
	score := replay.Play(t, trace, replay.Setup{Catalog: catalogtest.Common()})
	t.Logf("%+v", score)
	assert.LessOrEqual(t, score.OverFreshPlans, 1.3)
	assert.LessOrEqual(t, score.Evictions, 40)
	assert.Zero(t, score.JobsEvicted)
	assert.Less(t, score.LongestWaitSeconds, 60.0)
}

func TestASeedGivesOneFile(t *testing.T) {
	profile := replay.Profiles["small"]
	profile.PeakPods, profile.DedicatedPools = 12, true
	save := func(trace *replay.Trace, err error) (path, text string) {
		require.NoError(t, err)
		path = filepath.Join(t.TempDir(), "trace.json")
		require.NoError(t, trace.Save(path))
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		return path, string(data)
	}
	path, first := save(replay.Generate(profile, 1, catalogtest.Common()))
	_, loaded := save(replay.Load(path))
	_, again := save(replay.Generate(profile, 1, catalogtest.Common()))
	_, other := save(replay.Generate(profile, 2, catalogtest.Common()))
	assert.Equal(t, first, loaded)
	assert.Equal(t, first, again)
	assert.NotEqual(t, first, other)
}
