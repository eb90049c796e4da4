package lifecycle

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
)

// endedReservation labels a node as on-demand once its machine is billed that way, so that it no longer counts as nearly free.
func endedReservation(f *Facts) Changes {
	if f.Machine == nil || f.Machine.CapacityType != api.OnDemand || f.Claim == nil || f.Node == nil || f.Node.Labels[api.LabelRegistered] != "true" ||
		f.Node.Labels[api.LabelCapacityType] != api.Reserved && f.Claim.Labels[api.LabelCapacityType] != api.Reserved {
		return Changes{}
	}
	edit := Edit{Labels: map[string]string{api.LabelCapacityType: api.OnDemand}, DropLabels: []string{api.LabelReservationID, api.LabelReservationType}}
	changes := Changes{Node: edit, Claim: edit}
	changes.Claim.DropAnnotations = []string{api.AnnotationPrice}
	return changes
}

// EC2 starts to end a capacity block's machines blockReclaim before the block does.
const blockReclaim = 30 * time.Minute

// endingBlock removes a node in time for its pods to leave before EC2 takes its capacity block back.
func endingBlock(f *Facts) Changes {
	if f.Template == nil || f.Claim == nil {
		return Changes{}
	}
	for _, block := range f.Template.Class.CapacityReservations {
		drain, ends := block.DrainsAt()
		switch {
		case !ends || block.ID != f.labels()[api.LabelReservationID]:
		case f.Now.Before(drain):
			return Changes{Next: drain}
		default:
			return Changes{
				Claim:   Edit{Annotations: map[string]string{api.AnnotationDeadline: api.EncodeTime(block.EndTime.Add(-blockReclaim))}},
				Removal: &Removal{Warning: Warning{"CapacityBlockEnds", "its capacity block ends at " + api.EncodeTime(block.EndTime.Time)}},
			}
		}
	}
	return Changes{}
}

// chosenPartition labels a node with the partition that EC2 chose for it, which only a listing tells.
func chosenPartition(f *Facts) Changes {
	if f.Machine == nil || f.Machine.Labels[api.LabelPartition] == "" || f.Claim == nil || f.Node == nil || f.Node.Labels[api.LabelRegistered] != "true" {
		return Changes{}
	}
	edit := Edit{Labels: map[string]string{api.LabelPartition: f.Machine.Labels[api.LabelPartition]}}
	return Changes{Node: edit, Claim: edit}
}

// Suspended says why no machine in the node's zone may be ended for now, or returns "".
func (f *Facts) Suspended() string {
	if f.Template == nil {
		return ""
	}
	labels := f.labels()
	if t := f.Template.Types[labels[corev1.LabelInstanceTypeStable]]; t != nil {
		for _, offering := range t.Offerings {
			if offering.Zone == labels[corev1.LabelTopologyZone] {
				return offering.Suspended
			}
		}
	}
	return ""
}

func (f *Facts) reservationDrift() *Warning {
	id := f.Machine.Labels[api.LabelReservationID]
	if id == "" || f.Template.Offline ||
		slices.ContainsFunc(f.Template.Class.CapacityReservations, func(r awsv1.CapacityReservation) bool { return r.ID == id }) {
		return nil
	}
	return &Warning{reasonReservation, fmt.Sprintf("the node class no longer selects the capacity reservation %s", id)}
}
