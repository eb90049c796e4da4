package userdata

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"joiner.dev/joiner/api/awsv1"
)

var (
	effects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}

	amount      = regexp.MustCompile(`^[0-9A-Za-z.+%]+$`)
	clusterName = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z._-]{0,99}$`)
	endpoint    = regexp.MustCompile(`^https://[0-9A-Za-z._:/\[\]-]+$`)
	base64Text  = regexp.MustCompile(`^[0-9A-Za-z+/]+=*$`)
)

// Validate checks the fields that are set. The images paste them into scripts and unit files of
// their own, so our quoting alone would not prevent shell injection.
func (c Cluster) Validate() error {
	_, badCIDR := netip.ParsePrefix(c.ServiceCIDR)
	switch {
	case !clusterName.MatchString(c.Name):
		return fmt.Errorf("cluster-name: %q is not up to 100 letters, digits and -_. that start with a letter or digit", c.Name)
	case c.Endpoint != "" && !endpoint.MatchString(c.Endpoint):
		return fmt.Errorf("cluster-endpoint: %q is not an https:// address", c.Endpoint)
	case c.CABundle != "" && !base64Text.MatchString(c.CABundle):
		return errors.New("cluster-ca-bundle: is not base64 on one line")
	case c.ServiceCIDR != "" && badCIDR != nil:
		return fmt.Errorf("cluster-cidr: %q is not a range such as 172.20.0.0/16", c.ServiceCIDR)
	}
	return nil
}

func (n *Node) validate() error {
	if err := n.Cluster.Validate(); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		if !validPair(key, n.Labels[key]) {
			return fmt.Errorf("labels: %q=%q is not a valid label", key, n.Labels[key])
		}
	}
	for _, taint := range n.Taints {
		if !validPair(taint.Key, taint.Value) || !slices.Contains(effects, taint.Effect) {
			return fmt.Errorf("taints: %q is not a valid taint", taint.ToString())
		}
	}
	return n.validateKubelet()
}

func validPair(key, value string) bool {
	return len(validation.IsQualifiedName(key)) == 0 && len(validation.IsValidLabelValue(value)) == 0
}

func (n *Node) validateKubelet() error {
	for _, text := range n.Kubelet.ClusterDNS {
		if address, err := netip.ParseAddr(text); err != nil || address.Zone() != "" {
			return fmt.Errorf("kubelet.clusterDNS: %q is not an IP address", text)
		}
	}
	for _, field := range []struct {
		name   string
		values map[string]string
		keys   []string
	}{
		{"kubeReserved", n.Kubelet.KubeReserved, awsv1.Reservable},
		{"systemReserved", n.Kubelet.SystemReserved, awsv1.Reservable},
		{"evictionHard", n.Kubelet.EvictionHard, awsv1.EvictionSignals},
		{"evictionSoft", n.Kubelet.EvictionSoft, awsv1.EvictionSignals},
		{"evictionSoftGracePeriod", n.Kubelet.EvictionSoftGracePeriod, awsv1.EvictionSignals},
	} {
		for _, key := range slices.Sorted(maps.Keys(field.values)) {
			if !slices.Contains(field.keys, key) {
				return fmt.Errorf("kubelet.%s: %q is not one of %s", field.name, key, strings.Join(field.keys, ", "))
			}
			if !amount.MatchString(field.values[key]) {
				return fmt.Errorf("kubelet.%s.%s: %q is not an amount", field.name, key, field.values[key])
			}
		}
	}
	return nil
}
