package userdata

import (
	"fmt"
	"strconv"

	"github.com/pelletier/go-toml/v2"
)

// table is untyped, so that every setting of the user's survives, whether or not it is known here.
type table = map[string]any

func renderBottlerocket(node Node) ([]byte, error) {
	document := table{}
	if err := toml.Unmarshal([]byte(node.UserData), &document); err != nil {
		return nil, fmt.Errorf("Bottlerocket takes TOML: %q", err.Error()) //nolint:staticcheck // a proper name
	}
	settings := table{"kubernetes": kubernetesSettings(node)}
	if node.RAID0 {
		settings["bootstrap-commands"] = table{"000-mount-instance-storage": table{
			"mode": "always", "essential": true,
			"commands": [][]string{
				{"apiclient", "ephemeral-storage", "init"},
				{"apiclient", "ephemeral-storage", "bind", "--dirs", "/var/lib/containerd", "/var/lib/kubelet", "/var/log/pods"},
			},
		}}
	}
	if err := merge(document, table{"settings": settings}, ""); err != nil {
		return nil, err
	}
	// The merge has made sure that both are tables.
	if kubernetes := document["settings"].(table)["kubernetes"].(table); kubernetes["cluster-dns-ip"] == nil {
		kubernetes["cluster-dns-ip"] = node.Cluster.dnsAddress()
	}
	return toml.Marshal(document)
}

func kubernetesSettings(node Node) table {
	kubelet := node.Kubelet
	settings := table{"cluster-name": node.Cluster.Name, "api-server": node.Cluster.Endpoint, "cluster-certificate": node.Cluster.CABundle}
	for name, values := range map[string]map[string]string{
		"node-labels": node.Labels, "kube-reserved": kubelet.KubeReserved, "system-reserved": kubelet.SystemReserved,
		"eviction-hard": kubelet.EvictionHard, "eviction-soft": kubelet.EvictionSoft, "eviction-soft-grace-period": kubelet.EvictionSoftGracePeriod,
	} {
		setTable(settings, name, values)
	}
	taints := map[string][]string{}
	for _, taint := range node.Taints {
		taints[taint.Key] = append(taints[taint.Key], taint.Value+":"+string(taint.Effect))
	}
	setTable(settings, "node-taints", taints)
	setIfGiven(settings, "max-pods", kubelet.MaxPods)
	setIfGiven(settings, "eviction-max-pod-grace-period", kubelet.EvictionMaxPodGracePeriod)
	setIfGiven(settings, "cpu-cfs-quota-enforced", kubelet.CPUCFSQuota)
	// Older releases take these two only as text.
	for name, percent := range map[string]*int32{"high": kubelet.ImageGCHighThresholdPercent, "low": kubelet.ImageGCLowThresholdPercent} {
		if percent != nil {
			settings["image-gc-"+name+"-threshold-percent"] = strconv.Itoa(int(*percent))
		}
	}
	if len(kubelet.ClusterDNS) > 0 {
		settings["cluster-dns-ip"] = kubelet.ClusterDNS
	}
	return settings
}

func setIfGiven[V int32 | bool](settings table, name string, value *V) {
	if value != nil {
		settings[name] = *value
	}
}

func setTable[V string | []string](settings table, name string, values map[string]V) {
	if len(values) == 0 {
		return
	}
	inner := table{}
	for key, value := range values {
		inner[key] = value
	}
	settings[name] = inner
}

// merge writes ours over the user's, key by key.
func merge(own, ours table, path string) error {
	for key, value := range ours {
		ourTable, nested := value.(table)
		if !nested || own[key] == nil {
			own[key] = value
			continue
		}
		ownTable, ok := own[key].(table)
		if !ok {
			return fmt.Errorf("%s%s must be a table", path, key)
		}
		if err := merge(ownTable, ourTable, path+key+"."); err != nil {
			return err
		}
	}
	return nil
}
