package aws

import (
	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/instancetype"
)

// quota is one of EC2's limits on vCPUs.
type quota struct{ group, capacityType string }

// widenQuotas extends a refusal to every type that needs as many vCPUs of the same quota. So the
// next plan goes straight to what can launch, and types under other quotas stay on offer.
func widenQuotas(failures []cloud.Failure, infos []*instancetype.Info) []cloud.Failure {
	type refusal struct {
		cpus    int64
		message string
	}
	var widened []cloud.Failure
	smallest := map[quota]refusal{}
	for _, failure := range failures {
		info := instancetype.Named(infos, failure.InstanceType)
		if failure.Kind != cloud.Quota || info == nil {
			widened = append(widened, failure)
			continue
		}
		hit := quota{info.QuotaGroup(), failure.CapacityType}
		if known, ok := smallest[hit]; !ok || info.CPUs < known.cpus {
			smallest[hit] = refusal{info.CPUs, failure.Message}
		}
	}
	for _, info := range infos {
		for _, capacityType := range []string{api.OnDemand, api.Spot, api.Reserved} {
			if r, hit := smallest[quota{info.QuotaGroup(), capacityType}]; hit && info.CPUs >= r.cpus {
				widened = append(widened, cloud.Failure{Kind: cloud.Quota, InstanceType: info.Name, CapacityType: capacityType, Message: r.message})
			}
		}
	}
	return widened
}
