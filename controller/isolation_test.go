package controller_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/test/rig"
)

func TestOnePoolsFullSubnetsDelayNoOther(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		full := cloud.Failure{Kind: cloud.OutOfStock, Pool: api.Ref{Kind: api.KindNodePool, Name: "full"}}
		r.Cloud.SetShortages(sim.Shortage{Failure: full})
		r.Add(rig.Pool("full", "c6a.large"), rig.Pool("roomy", "c6a.large"), rig.Deployment("stuck", 1, "1", rig.OnPool("full")))
		r.Pass(10 * time.Second)
		r.Cloud.SetShortages()
		r.Add(rig.Deployment("web", 1, "1", rig.OnPool("roomy")))
		r.AwaitRunning("web", 1, upSoon)
		assert.Equal(t, 1, r.Launches(), "the full pool still waits")
	})
}

func TestACloudOutageDuringAnAdoptionCostsNoNode(t *testing.T) {
	rig.Run(t, rig.Setup{Stopped: true}, func(r *rig.Rig) {
		machine := strayMachine(r, map[string]string{api.LabelNodePool: "default"})
		r.Add(rig.Pool("default"), rig.Deployment("web", 1, "1"))
		r.Pass(time.Minute)
		r.Cloud.Intercept(func(sim.Call) sim.Fault {
			if len(r.Claims()) > 0 {
				return sim.Fault{Err: errors.New("the cloud is down")}
			}
			return sim.Fault{}
		})
		r.Start()
		r.Pass(10 * time.Minute)
		r.Cloud.Intercept(nil)
		r.Pass(10 * time.Minute)
		assert.True(t, alive(r, machine))
		assert.Empty(t, r.Evicted())
		require.Len(t, r.Claims(), 1)
		assert.True(t, r.Claims()[0].Is(v1.Initialized))
	})
}

func TestAMisspelledNodeClassIsNotTakenForAnotherProducts(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		for name, class := range map[string]v1.NodeClassRef{
			"group": {Group: "karpenter.k8s.aws/v1", Kind: "EC2NodeClass", Name: "default"},
			"kind":  {Group: "karpenter.k8s.aws", Kind: "NodeClass", Name: "default"},
			"auto":  {Group: "eks.amazonaws.com", Kind: "NodeClass", Name: "default"},
		} {
			pool := rig.Pool(name)
			pool.Spec.Template.Spec.NodeClassRef = class
			r.Add(pool)
		}
		r.Pass(time.Minute)
		assert.Contains(t, r.Condition("group", v1.Ready).Message, "spec.template.spec.nodeClassRef")
		assert.Contains(t, r.Condition("kind", v1.Ready).Message, "spec.template.spec.nodeClassRef")
		assert.Zero(t, r.Condition("auto", v1.Ready))
	})
}
