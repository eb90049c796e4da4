package userdata

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud/sizing"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
)

var images = map[string]string{sizing.AL2: "amazon-eks-node", sizing.AL2023: "amazon-eks-node-al2023", sizing.Bottlerocket: "bottlerocket"}

func usualNode(family, own string) Node {
	return Node{
		Family: family, UserData: own, Cluster: Cluster{"test", "https://cluster.invalid", "Y2E=", "172.20.0.0/16"},
		Labels: map[string]string{"example.com/team": "no", "empty": ""},
		Taints: []corev1.Taint{{Key: "example.com/gpu", Value: "1", Effect: "NoExecute"}, {Key: "example.com/gpu", Effect: "NoSchedule"}},
	}
}

func fullNode(family string) Node {
	node := usualNode(family, "")
	node.RAID0, node.Kubelet = true, awsv1.Kubelet{
		ClusterDNS: []string{"10.0.0.10", "10.0.0.11"}, CPUCFSQuota: new(false), MaxPods: new(int32(50)), EvictionMaxPodGracePeriod: new(int32(60)),
		EvictionHard: map[string]string{"memory.available": "5%"}, EvictionSoft: map[string]string{"memory.available": "1Gi"},
		EvictionSoftGracePeriod: map[string]string{"memory.available": "1m30s"}, KubeReserved: map[string]string{"cpu": "200m"},
		SystemReserved: map[string]string{"memory": "1Gi"}, ImageGCHighThresholdPercent: new(int32(80)), ImageGCLowThresholdPercent: new(int32(60)),
	}
	return node
}

func render(t *testing.T, node Node) string {
	t.Helper()
	data, err := Render(node)
	require.NoError(t, err)
	return string(data)
}

func TestEverySettingReachesEachFamily(t *testing.T) {
	for family, wants := range map[string][]string{
		sizing.AL2023: {
			"cidr: 172.20.0.0/16", "strategy: RAID0", "- 10.0.0.11", "cpuCFSQuota: false", "evictionMaxPodGracePeriod: 60", "memory.available: 1Gi",
			"memory.available: 1m30s", "imageGCHighThresholdPercent: 80", "imageGCLowThresholdPercent: 60",
		},
		sizing.AL2: {
			"--local-disks 'raid0'", "--use-max-pods 'false'", "--cluster-dns=10.0.0.10,10.0.0.11", "--cpu-cfs-quota=false", "--eviction-max-pod-grace-period=60",
			"--eviction-soft=memory.available<1Gi", "--eviction-soft-grace-period=memory.available=1m30s", "--image-gc-high-threshold=80", "--image-gc-low-threshold=60",
		},
		sizing.Bottlerocket: {
			"'ephemeral-storage', 'init'", "cluster-dns-ip = ['10.0.0.10', '10.0.0.11']", "cpu-cfs-quota-enforced = false", "eviction-max-pod-grace-period = 60",
			"'memory.available' = '1Gi'", "'memory.available' = '1m30s'", "image-gc-high-threshold-percent = '80'", "image-gc-low-threshold-percent = '60'",
		},
	} {
		node := fullNode(family)
		text := render(t, node)
		for _, want := range wants {
			require.Contains(t, text, want, family)
		}
		join, err := fakeec2.ReadUserData(images[family], text)
		require.NoError(t, err)
		require.Equal(t, node.Labels, join.Labels)
		require.Equal(t, node.Taints, join.Taints)
		require.Equal(t, node.Kubelet.MaxPods, join.Kubelet.MaxPods)
		require.Equal(t, node.Kubelet.KubeReserved, join.Kubelet.KubeReserved)
		require.Equal(t, node.Kubelet.SystemReserved, join.Kubelet.SystemReserved)
		require.Equal(t, map[string]string{"memory.available": "5%", "nodefs.available": "10%", "nodefs.inodesFree": "5%"}, join.Kubelet.EvictionHard)
	}
}

const ownArchive = `MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="//"

--//
Content-Type: text/x-shellscript
Content-Transfer-Encoding: base64

ZWNobyBoaQ==
--//
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec: {cluster: {name: theirs}, kubelet: {flags: [--node-labels=own=yes]}}
--//--
`

const ownTOML = `[settings.kubernetes]
cluster-name = "theirs"
kube-api-qps = 30
node-labels = {own = "yes"}
[settings.host-containers.admin]
enabled = true
`

func TestOwnPartsComeFirstAndKeepTheirType(t *testing.T) {
	for own, want := range map[string][]string{
		"":                       nil,
		"#!/bin/bash\necho hi\n": {typeScript},
		"#cloud-config\n":        {"text/cloud-config"},
		"---\napiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig":       {typeNodeConfig},
		`{"kind": "NodeConfig", "apiVersion": "node.eks.aws/v1alpha1"}`:  {typeNodeConfig},
		"#!/bin/sh\ncat >f <<E\napiVersion: node.eks.aws/v1alpha1\nE\n":  {typeScript},
		"Content-Type: text/cloud-boothook\n\necho hi":                   {"text/cloud-boothook"},
		"\n" + strings.ReplaceAll(ownArchive, "\n", "\r\n") + "epilogue": {"text/x-shellscript", typeNodeConfig},
	} {
		parts, err := archiveParts(render(t, usualNode(sizing.AL2023, own)))
		require.NoError(t, err)
		var got []string
		for _, p := range parts {
			got = append(got, p.header.Get("Content-Type"))
		}
		require.Equal(t, append(want, typeNodeConfig), got, own)
	}
}

func TestOursWinsAndTheRestOfTheUsersStays(t *testing.T) {
	for family, c := range map[string]struct{ own, kept string }{
		sizing.AL2023:       {ownArchive, "Content-Transfer-Encoding: base64"},
		sizing.Bottlerocket: {ownTOML, "kube-api-qps = 30"},
	} {
		text := render(t, usualNode(family, c.own))
		join, err := fakeec2.ReadUserData(images[family], text)
		require.NoError(t, err)
		require.Equal(t, "test", join.Cluster.Name)
		require.Equal(t, map[string]string{"example.com/team": "no", "empty": "", "own": "yes"}, join.Labels)
		require.Contains(t, text, c.kept)
	}
}

func TestBadInputIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*Node){
		"labels":                   func(n *Node) { n.Labels["a"] = "b,c=d" },
		"taints":                   func(n *Node) { n.Taints[0].Value = "$(true)" },
		"cluster-name":             func(n *Node) { n.Cluster.Name = "--help" },
		"kubelet.kubeReserved":     func(n *Node) { n.Kubelet.KubeReserved = map[string]string{"cpu --v": "1"} },
		"kubelet.evictionSoft":     func(n *Node) { n.Kubelet.EvictionSoft = map[string]string{"pid.available": "1 '"} },
		"does not end":             func(n *Node) { n.UserData = strings.TrimSuffix(ownArchive, "--//--\n") },
		"at most 16 KB":            func(n *Node) { n.UserData = strings.Repeat("x", 16000) },
		"settings must be a table": func(n *Node) { n.Family, n.UserData = sizing.Bottlerocket, "settings = 1" },
	} {
		node := usualNode(sizing.AL2, "")
		spoil(&node)
		_, err := Render(node)
		require.ErrorContains(t, err, want)
	}
}

func TestShellReadsTheBootstrapArgumentsAsWritten(t *testing.T) {
	parts, err := archiveParts(render(t, fullNode(sizing.AL2)))
	require.NoError(t, err)
	script := strings.Replace(string(parts[0].body), "/etc/eks/bootstrap.sh", `printf '%s\n' `+quote("it's $HOME"), 1)
	out, err := exec.CommandContext(t.Context(), "bash", "-c", script).Output()
	require.NoError(t, err)
	words := strings.Split(strings.TrimSpace(string(out)), "\n")
	require.Equal(t, []string{"it's $HOME", "test", "--apiserver-endpoint", "https://cluster.invalid"}, words[:4])
	require.Contains(t, words[len(words)-1], "--eviction-hard=memory.available<5%,")
}

// FuzzMerge checks that a user's text is refused or kept whole, and that the node joins as asked.
func FuzzMerge(f *testing.F) {
	for _, own := range []string{"", ownArchive, ownTOML, "#!/bin/sh\n--\n", "Content-Type: text/plain\nContent-Transfer-Encoding: 7bit\n\nx", "settings.kubernetes = 3"} {
		f.Add(own, "team", "a")
	}
	f.Add("", "a'b", "\"\n--x")
	f.Add("", "y", "1e3")
	f.Fuzz(func(t *testing.T, own, key, value string) {
		for family, image := range images {
			node := usualNode(family, own)
			node.Labels, node.Taints = map[string]string{key: value}, []corev1.Taint{{Key: key, Value: value, Effect: "NoSchedule"}}
			data, err := Render(node)
			if err != nil {
				require.NotContains(t, err.Error(), "\n")
				continue
			}
			require.Equal(t, string(data), render(t, node))
			join, err := fakeec2.ReadUserData(image, oursAlone(t, family, own, key, data))
			require.NoError(t, err)
			require.Equal(t, "test", join.Cluster.Name)
			require.Equal(t, node.Taints, join.Taints)
			if kubeletMaySet(key) {
				require.Equal(t, node.Labels, join.Labels)
			}
		}
	})
}

// oursAlone checks that the user's share of the user data has survived, and returns the rest.
func oursAlone(t *testing.T, family, own, key string, data []byte) string {
	if family == sizing.Bottlerocket {
		var before, after table
		require.NoError(t, toml.Unmarshal([]byte(own), &before))
		require.NoError(t, toml.Unmarshal(data, &after))
		for name := range before {
			require.Contains(t, after, name)
		}
		settings := after["settings"].(table)["kubernetes"].(table)
		rest := table{"cluster-name": settings["cluster-name"], "node-taints": table{key: settings["node-taints"].(table)[key]}}
		if kubeletMaySet(key) {
			rest["node-labels"] = table{key: settings["node-labels"].(table)[key]}
		}
		text, err := toml.Marshal(table{"settings": table{"kubernetes": rest}})
		require.NoError(t, err)
		return string(text)
	}
	before, err := userParts(own)
	require.NoError(t, err)
	after, err := archiveParts(string(data))
	require.NoError(t, err)
	require.Len(t, after, len(before)+1)
	for i := range before {
		require.True(t, bytes.Equal(before[i].body, after[i].body), "%q became %q", before[i].body, after[i].body)
	}
	return string(after[len(before)].body)
}

func TestImagesThatGuessTheDNSAddressAreToldIt(t *testing.T) {
	for _, c := range []struct{ family, services, own, want string }{
		{sizing.AL2, "10.43.16.0/20", "", "10.43.16.10"},
		{sizing.AL2, "fd00:1234::/108", "", "fd00:1234::a"},
		{sizing.Bottlerocket, "192.168.0.0/16", "", "192.168.0.10"},
		{sizing.Bottlerocket, "192.168.0.0/16", "settings.kubernetes.cluster-dns-ip = '169.254.20.10'", "169.254.20.10"},
	} {
		node := usualNode(c.family, c.own)
		node.Cluster.ServiceCIDR = c.services
		join, err := fakeec2.ReadUserData(images[c.family], render(t, node))
		require.NoError(t, err)
		require.Equal(t, []string{c.want}, join.Kubelet.ClusterDNS, c)
	}
}
