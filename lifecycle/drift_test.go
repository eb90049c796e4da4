package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler"
)

// undrifted is a node that is just what its pool would launch.
func undrifted() *Facts {
	p := &api.Pool{
		Ref:          api.Ref{Kind: api.KindNodePool, Name: "default"},
		Requirements: []v1.Requirement{{Key: corev1.LabelTopologyZone, Operator: v1.In, Values: []string{"a", "b"}}},
	}
	claim := claimOf(p, "node", time.Time{})
	claim.Annotations[api.AnnotationTemplateHash] = p.TemplateHash().String()
	claim.Status.ImageID, claim.Status.Conditions = "ami-1", []v1.Condition{trueCondition(v1.Initialized)}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelTopologyZone: "a"}}}
	return &Facts{
		NodeInput: scheduler.NodeInput{Node: node, Claim: claim}, Pool: p, Cluster: &scheduler.Snapshot{},
		Machine: &cloud.Machine{SubnetID: "subnet-1", SecurityGroupIDs: []string{"sg-2", "sg-1"}, Labels: map[string]string{api.LabelReservationID: "cr-1"}},
		Template: &Template{Hash: p.TemplateHash(), Class: awsv1.EC2NodeClassStatus{
			AMIs: []awsv1.AMI{{ID: "ami-1"}}, Subnets: []awsv1.Subnet{{ID: "subnet-1"}, {ID: "subnet-2"}},
			SecurityGroups: []awsv1.SecurityGroup{{ID: "sg-1"}, {ID: "sg-2"}}, CapacityReservations: []awsv1.CapacityReservation{{ID: "cr-1"}},
		}},
	}
}

func TestEachKindOfDriftIsNamedAndEndsWhenTheEditIsUndone(t *testing.T) {
	for reason, edit := range map[string]func(*Facts){
		"TemplateDrift":            func(f *Facts) { f.Pool.Taints = []corev1.Taint{NoSchedule("new")} },
		"RequirementsDrift":        func(f *Facts) { f.Pool.Requirements[0].Values = []string{"b"} },
		"AMIDrift":                 func(f *Facts) { f.Template.Class.AMIs[0].ID = "ami-2" },
		"SubnetDrift":              func(f *Facts) { f.Template.Class.Subnets = f.Template.Class.Subnets[1:] },
		"SecurityGroupDrift":       func(f *Facts) { f.Template.Class.SecurityGroups = f.Template.Class.SecurityGroups[1:] },
		"CapacityReservationDrift": func(f *Facts) { f.Template.Class.CapacityReservations, f.MachineListed = nil, f.Now.Add(time.Second) },
	} {
		t.Run(reason, func(t *testing.T) {
			f := undrifted()
			edit(f)
			f.Template.Hash = f.Pool.TemplateHash()
			changes := drift(f)
			require.Len(t, changes.Conditions, 1)
			assert.Equal(t, reason, changes.Conditions[0].Reason)
			f.Claim = changes.ApplyToClaim(f)
			assert.Equal(t, api.Drifted, Due(f))

			undone := undrifted()
			undone.Claim = f.Claim
			assert.Equal(t, []string{v1.ConditionDrifted}, drift(undone).DropConditions)
		})
	}
}

func TestAReservationThatEndedSinceTheLastListingDriftsNothing(t *testing.T) {
	f := undrifted()
	f.Now, f.MachineListed, f.Template.Class.CapacityReservations = birth.Add(time.Minute), birth, nil
	for range 2 {
		changes := drift(f)
		f.Claim, f.Now = changes.ApplyToClaim(f), changes.Next
		assert.Empty(t, Due(f))
	}
	f.Machine.Labels, f.MachineListed = nil, f.Now
	assert.Equal(t, []string{v1.ConditionDrifted}, drift(f).DropConditions)
}

func TestEditsThatANodeStillMeetsAreNoDrift(t *testing.T) {
	for name, edit := range map[string]func(*Facts){
		"wider requirements":  func(f *Facts) { f.Pool.Requirements[0].Values = []string{"a", "b", "c"} },
		"weight and budgets":  func(f *Facts) { f.Pool.Weight, f.Pool.Budgets = 10, []v1.Budget{{Nodes: "1"}} },
		"one more image":      func(f *Facts) { f.Template.Class.AMIs = append(f.Template.Class.AMIs, awsv1.AMI{ID: "ami-2"}) },
		"another subnet gone": func(f *Facts) { f.Template.Class.Subnets = f.Template.Class.Subnets[:1] },
		"an unlisted machine": func(f *Facts) { f.Machine = nil },
	} {
		f := undrifted()
		edit(f)
		f.Template.Hash = f.Pool.TemplateHash()
		assert.Empty(t, drift(f).Conditions, name)
	}
}
