package lifecycle

import (
	"fmt"
	"slices"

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

func (f *Facts) reservationDrift() *Warning {
	id := f.Machine.Labels[api.LabelReservationID]
	if id == "" || f.Template.Offline ||
		slices.ContainsFunc(f.Template.Class.CapacityReservations, func(r awsv1.CapacityReservation) bool { return r.ID == id }) {
		return nil
	}
	return &Warning{reasonReservation, fmt.Sprintf("the node class no longer selects the capacity reservation %s", id)}
}
