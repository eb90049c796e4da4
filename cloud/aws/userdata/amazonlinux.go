package userdata

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"joiner.dev/joiner/api/awsv1"
)

// nodeConfig is the document that nodeadm reads on AL2023.
type nodeConfig struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Cluster struct {
			Name                 string `json:"name"`
			APIServerEndpoint    string `json:"apiServerEndpoint"`
			CertificateAuthority string `json:"certificateAuthority"`
			CIDR                 string `json:"cidr"`
		} `json:"cluster"`
		Instance struct {
			LocalStorage struct {
				Strategy string `json:"strategy"`
			} `json:"localStorage"`
		} `json:"instance,omitzero"`
		Kubelet struct {
			Config struct {
				awsv1.Kubelet
				RegisterWithTaints []corev1.Taint `json:"registerWithTaints,omitempty"`
			} `json:"config"`
			Flags []string `json:"flags,omitempty"`
		} `json:"kubelet"`
	} `json:"spec"`
}

func renderAL2023(node Node) ([]byte, error) {
	config := nodeConfig{APIVersion: "node.eks.aws/v1alpha1", Kind: "NodeConfig"}
	cluster, kubelet := &config.Spec.Cluster, &config.Spec.Kubelet
	cluster.Name, cluster.APIServerEndpoint = node.Cluster.Name, node.Cluster.Endpoint
	cluster.CertificateAuthority, cluster.CIDR = node.Cluster.CABundle, node.Cluster.ServiceCIDR
	kubelet.Config.Kubelet, kubelet.Config.RegisterWithTaints = node.Kubelet, node.Taints
	if len(node.Labels) > 0 {
		kubelet.Flags = []string{"--node-labels=" + pairs(node.Labels, "=")}
	}
	if node.RAID0 {
		config.Spec.Instance.LocalStorage.Strategy = "RAID0"
	}
	text, err := yaml.Marshal(config)
	if err != nil {
		return nil, err
	}
	return archive(node.UserData, newPart(typeNodeConfig, text))
}

func renderAL2(node Node) ([]byte, error) {
	words := []string{"/etc/eks/bootstrap.sh", quote(node.Cluster.Name)}
	option := func(name, value string) { words = append(words, "\\\n ", "--"+name, quote(value)) }
	option("apiserver-endpoint", node.Cluster.Endpoint)
	option("b64-cluster-ca", node.Cluster.CABundle)
	if node.Cluster.IPv6() {
		option("ip-family", "ipv6")
		option("service-ipv6-cidr", node.Cluster.ServiceCIDR)
	}
	if len(node.Kubelet.ClusterDNS) > 0 {
		option("dns-cluster-ip", node.Kubelet.ClusterDNS[0])
	} else {
		option("dns-cluster-ip", node.Cluster.dnsAddress())
	}
	if node.Kubelet.MaxPods != nil {
		option("use-max-pods", "false")
	}
	if node.RAID0 {
		option("local-disks", "raid0")
	}
	option("kubelet-extra-args", strings.Join(kubeletFlags(node), " "))
	return archive(node.UserData, newPart(typeScript, []byte("#!/bin/bash -e\n"+strings.Join(words, " ")+"\n")))
}

func kubeletFlags(node Node) []string {
	var flags, taints []string
	text := func(name, value string) {
		if value != "" {
			flags = append(flags, "--"+name+"="+value)
		}
	}
	number := func(name string, value *int32) {
		if value != nil {
			text(name, strconv.Itoa(int(*value)))
		}
	}
	for _, taint := range node.Taints {
		taints = append(taints, taint.ToString())
	}
	kubelet := node.Kubelet
	text("node-labels", pairs(node.Labels, "="))
	text("register-with-taints", strings.Join(taints, ","))
	number("max-pods", kubelet.MaxPods)
	text("cluster-dns", strings.Join(kubelet.ClusterDNS, ","))
	text("kube-reserved", pairs(kubelet.KubeReserved, "="))
	text("system-reserved", pairs(kubelet.SystemReserved, "="))
	text("eviction-hard", pairs(kubelet.EvictionHard, "<"))
	text("eviction-soft", pairs(kubelet.EvictionSoft, "<"))
	text("eviction-soft-grace-period", pairs(kubelet.EvictionSoftGracePeriod, "="))
	number("eviction-max-pod-grace-period", kubelet.EvictionMaxPodGracePeriod)
	number("image-gc-high-threshold", kubelet.ImageGCHighThresholdPercent)
	number("image-gc-low-threshold", kubelet.ImageGCLowThresholdPercent)
	if kubelet.CPUCFSQuota != nil {
		text("cpu-cfs-quota", strconv.FormatBool(*kubelet.CPUCFSQuota))
	}
	return flags
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
