package controller_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/v1alpha5"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

func TestAClaimOutlastsAMachineThatTheCloudDoesNotShowYet(t *testing.T) {
	rig.Run(t, rig.Setup{Cloud: sim.Options{ReadLag: 10 * time.Second}}, func(r *rig.Rig) {
		// The launch comes late in its second, and each try to terminate early in one.
		r.Pass(500 * time.Millisecond)
		r.Add(rig.Pool("default"), rig.Deployment("web", 1, "1"))
		r.Await("a machine runs", time.Minute, func() bool { return r.Launches() == 1 })
		launched := r.Cloud.Instances()[0].LaunchedAt
		assert.NotZero(t, launched.Nanosecond())
		r.Scale("web", 0)
		r.Pass(time.Until(launched.Truncate(time.Second).Add(2 * time.Second)))
		r.Remove(r.Claims()[0])
		r.Await("the claim has gone", time.Minute, func() bool { return len(r.Claims()) == 0 })
		assert.Empty(t, r.Cloud.Instances())
	})
}

func TestABlockedDrainBuysOneReplacementWhateverThePodPrefers(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Cloud.SetQuirks(func(sim.Instance) sim.Quirks {
			return sim.Quirks{Taints: []corev1.Taint{{Key: "example.com/note", Effect: corev1.TaintEffectPreferNoSchedule}}}
		})
		r.Add(rig.Pool("default"), rig.Deployment("web", 1, "1", rig.Protected))
		r.AwaitRunning("web", 1, time.Minute)
		r.Remove(r.Claims()[0])
		r.Pass(20 * time.Minute)
		assert.Equal(t, 2, r.Launches())
	})
}

func TestRemovingAnUnusedCRDSuspendsNoDeadline(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Pass(time.Minute)
		removed := api.Resources[api.KindProvisioner].GroupResource()
		r.Client.Intercept(func(request sandbox.Request) sandbox.Fault {
			if request.Resource == removed.Resource {
				return sandbox.Fault{Err: apierrors.NewNotFound(removed, "")}
			}
			return sandbox.Fault{}
		})
		r.Client.DropWatches()
		quirky(r, sim.Quirks{NeverJoin: true})
		started(r, rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
		r.Pass(r.Options.LivenessTimeout + 2*time.Second)
		assert.Empty(t, r.Cloud.Instances(), "the machine that never joined")

		quirky(r, sim.Quirks{})
		r.Client.Intercept(nil)
		r.Remove(rig.Pool("default"))
		r.Add(&v1alpha5.Provisioner{ObjectMeta: metav1.ObjectMeta{Name: "back"}})
		r.AwaitRunning("web", 1, 2*time.Minute)
	})
}

func TestAClaimThatCannotBeStoredIsGivenUpAndReported(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Client.Intercept(func(request sandbox.Request) sandbox.Fault {
			if request.Call == (sandbox.Call{Verb: "create", Resource: "nodeclaims"}) {
				return sandbox.Fault{Err: apierrors.NewInternalError(errors.New("failed calling webhook"))}
			}
			return sandbox.Fault{}
		})
		started(r, rig.Pool("default"), rig.Deployment("web", 1, "1"))
		r.Scale("web", 0)
		r.Pass(r.Options.LivenessTimeout + time.Minute)
		assert.Contains(t, r.Condition("default", "NodeRegistrationHealthy").Message, "failed calling webhook")

		r.Client.Intercept(nil)
		r.Pass(time.Minute)
		assert.Zero(t, r.Launches(), "its pod has long gone")
	})
}
