package userdata

import (
	"errors"
	"strings"
)

func renderWindows(node Node) ([]byte, error) {
	own := strings.TrimSpace(node.UserData)
	own = strings.TrimSuffix(strings.TrimPrefix(own, "<powershell>"), "</powershell>")
	if strings.Contains(strings.ToLower(own), "powershell>") {
		return nil, errors.New("Windows takes one PowerShell script, with nothing outside its <powershell> tags") //nolint:staticcheck // a proper name
	}
	dns := node.Cluster.dnsAddress()
	if len(node.Kubelet.ClusterDNS) > 0 {
		dns = node.Kubelet.ClusterDNS[0]
	}
	// The script joins these into a service's command line, where a bare "<" would redirect.
	flags := kubeletFlags(node)
	for i, flag := range flags {
		if name, value, _ := strings.Cut(flag, "="); strings.Contains(value, "<") {
			flags[i] = name + `="` + value + `"`
		}
	}
	call := []string{`& "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1"`}
	for _, option := range [][2]string{
		{"EKSClusterName", node.Cluster.Name}, {"APIServerEndpoint", node.Cluster.Endpoint}, {"Base64ClusterCA", node.Cluster.CABundle},
		{"DNSClusterIP", dns}, {"KubeletExtraArgs", strings.Join(flags, " ")},
	} {
		call = append(call, "-"+option[0], "'"+strings.ReplaceAll(option[1], "'", "''")+"'")
	}
	return []byte("<powershell>\n" + strings.TrimLeft(own+"\n", "\n") + strings.Join(call, " ") + "\n</powershell>\n"), nil
}
