package fleet

import (
	"slices"
	"strings"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/profile"
	"joiner.dev/joiner/cloud/aws/template"
)

// refusal is one of EC2's reasons, about a capacity pool or about the whole call.
type refusal struct {
	code, message string
	pool          capacityPool
}

// failures says what each refusal rules out, and drops from the caches what it shows to be out of date.
func (l *Launcher) failures(request *Request, refusals []refusal) []cloud.Failure {
	var failures []cloud.Failure
	seen := map[cloud.Failure]bool{}
	for _, r := range refusals {
		for _, failure := range l.classify(request, r) {
			if !seen[failure] {
				seen[failure] = true
				failure.Message = r.code + ": " + r.message
				failures = append(failures, failure)
			}
		}
	}
	return failures
}

func (l *Launcher) classify(request *Request, r refusal) []cloud.Failure {
	each := func(kind cloud.FailureKind) (failures []cloud.Failure) {
		for _, p := range request.pools(r.pool) {
			failures = append(failures, cloud.Failure{Kind: kind, InstanceType: p.instanceType, Zone: p.zone, CapacityType: request.CapacityType})
		}
		return failures
	}
	among := func(codes ...string) bool { return slices.Contains(codes, r.code) }
	owner, _ := api.Owner(request.Tags)
	switch {
	case among("InsufficientInstanceCapacity", "Unsupported") && (request.InPlacementGroup || request.Dedicated):
		// The group or the tenancy limits where EC2 may look, so other pools may still get these offerings.
		failures := each(cloud.OutOfStock)
		for i := range failures {
			failures[i].Pool = owner
			if strings.Contains(r.message, "limit of instances in this spread placement group") {
				failures[i].InstanceType, failures[i].CapacityType = "", ""
			}
		}
		return failures
	case among("InsufficientInstanceCapacity", "InsufficientCapacity", "UnfulfillableCapacity", "Unsupported",
		"ReservationCapacityExceeded", "InsufficientReservedInstanceCapacity", "InsufficientVolumeCapacity", "SpotMaxPriceTooLow"):
		return each(cloud.OutOfStock)
	case among("VcpuLimitExceeded", "InstanceLimitExceeded", "MaxSpotInstanceCountExceeded"):
		// These quotas are for groups of types, and hold in every zone.
		failures := each(cloud.Quota)
		for i := range failures {
			failures[i].Zone = ""
		}
		return failures
	case among("AuthFailure.ServiceLinkedRoleCreationNotPermitted"):
		return []cloud.Failure{{Kind: cloud.Quota, CapacityType: api.Spot}}
	case among("MaxFleetCountExceeded"):
		return []cloud.Failure{{Kind: cloud.Quota, CapacityType: request.CapacityType}}
	case among("InsufficientFreeAddressesInSubnet") && r.pool.zone != "":
		subnet := request.Subnets[r.pool.zone]
		l.subnets.note(subnetEvent{subnet: subnet.ID, full: true})
		if !subnet.Spare {
			return []cloud.Failure{{Kind: cloud.OutOfStock, Zone: r.pool.zone, Pool: owner}}
		}
	case template.Missing(r.code):
		for _, t := range request.Templates {
			l.Templates.Forget(t.Name)
		}
	case among("InvalidParameterValue") && profile.Unknown(r.message):
		l.Profiles.Forget()
	case among("RequestLimitExceeded", "InternalError", "Unavailable", "ServiceUnavailable"):
	default:
		return []cloud.Failure{{Kind: cloud.Refused}}
	}
	return []cloud.Failure{{Kind: cloud.Transient}}
}
