package fakeec2

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/mail"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"joiner.dev/joiner/api/awsv1"
)

// Join is how user data sets up a kubelet.
type Join struct {
	Cluster Cluster
	Labels  map[string]string
	Taints  []corev1.Taint
	Kubelet awsv1.Kubelet
}

// ReadUserData reads user data as an image of that name would: TOML on Bottlerocket, NodeConfigs on
// AL2023, a call of bootstrap.sh on AL2, PowerShell on Windows, and Amazon Linux's on any other.
func ReadUserData(imageName, userData string) (*Join, error) {
	join := &Join{Labels: map[string]string{}}
	if strings.Contains(imageName, "bottlerocket") {
		return join, join.readTOML(userData)
	}
	if strings.HasPrefix(imageName, "Windows") {
		return join, join.readPowerShell(userData)
	}
	al2023 := strings.Contains(imageName, "al2023")
	al2 := !al2023 && strings.HasPrefix(imageName, "amazon-eks-")
	err := eachPart(userData, func(mediaType string, body []byte) error {
		switch {
		case mediaType == "application/node.eks.aws" && !al2:
			return join.readNodeConfig(body)
		case mediaType == "text/x-shellscript" && !al2023:
			return join.readScript(string(body))
		}
		return nil
	})
	if err == nil && al2023 && join.Cluster.ServiceCIDR == "" {
		err = errors.New("nodeadm needs spec.cluster.cidr")
	}
	return join, err
}

var (
	kubernetesLabel = regexp.MustCompile(`(^|\.)(kubernetes|k8s)\.io/`)
	kubeletLabel    = regexp.MustCompile(`(^|\.)(node|kubelet)\.kubernetes\.io/|^(beta\.|topology\.)?kubernetes\.io/(hostname|os|arch|zone|region|instance-type)$|^failure-domain\.beta\.`)
)

func (j *Join) check(cluster Cluster) error {
	if j.Cluster.Name != cluster.Name || j.Cluster.Endpoint != cluster.Endpoint || j.Cluster.CABundle != cluster.CABundle {
		return fmt.Errorf("the user data is for %+v, not for this cluster", j.Cluster)
	}
	for key := range j.Labels {
		if kubernetesLabel.MatchString(key) && !kubeletLabel.MatchString(key) {
			return fmt.Errorf("the kubelet does not start with the label %s", key)
		}
	}
	return nil
}

func eachPart(userData string, visit func(mediaType string, body []byte) error) error {
	if strings.HasPrefix(userData, "#!") {
		return visit("text/x-shellscript", []byte(userData))
	}
	message, err := mail.ReadMessage(strings.NewReader(userData))
	if err != nil || message.Header.Get("Content-Type") == "" {
		return visit("application/node.eks.aws", []byte(userData))
	}
	_, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil {
		return err
	}
	for reader := multipart.NewReader(message.Body, parameters["boundary"]); ; {
		part, err := reader.NextPart()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		var body bytes.Buffer
		if _, err := body.ReadFrom(part); err != nil {
			return err
		}
		mediaType, _, _ := mime.ParseMediaType(part.Header.Get("Content-Type"))
		if err := visit(mediaType, body.Bytes()); err != nil {
			return err
		}
	}
}

// readNodeConfig decodes over what earlier documents said, so that later ones win.
func (j *Join) readNodeConfig(text []byte) error {
	var config struct {
		Spec struct {
			Cluster struct{ Name, APIServerEndpoint, CertificateAuthority, CIDR *string }
			Kubelet struct {
				Config struct {
					*awsv1.Kubelet
					RegisterWithTaints *[]corev1.Taint
				}
				Flags []string
			}
		}
	}
	cluster, kubelet := &config.Spec.Cluster, &config.Spec.Kubelet
	cluster.Name, cluster.APIServerEndpoint = &j.Cluster.Name, &j.Cluster.Endpoint
	cluster.CertificateAuthority, cluster.CIDR = &j.Cluster.CABundle, &j.Cluster.ServiceCIDR
	kubelet.Config.Kubelet, kubelet.Config.RegisterWithTaints = &j.Kubelet, &j.Taints
	if err := yaml.Unmarshal(text, &config); err != nil {
		return err
	}
	j.readFlags(strings.Fields(strings.Join(kubelet.Flags, " ")))
	return nil
}

var (
	bootstrapCall = regexp.MustCompile(`(?m)^\s*/etc/eks/bootstrap\.sh (.*)$`)
	shellWord     = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
)

func (j *Join) readScript(script string) error {
	call := bootstrapCall.FindStringSubmatch(strings.ReplaceAll(script, "\\\n", ""))
	if call == nil {
		return nil
	}
	words := shellWord.FindAllString(call[1], -1)
	if len(words)%2 == 0 {
		return errors.New("bootstrap.sh takes a cluster's name, and options with values")
	}
	unquote := func(word string) string { return strings.Trim(word, `'"`) }
	j.Cluster.Name = unquote(words[0])
	for i := 1; i < len(words); i += 2 {
		switch value := unquote(words[i+1]); words[i] {
		case "--apiserver-endpoint":
			j.Cluster.Endpoint = value
		case "--b64-cluster-ca":
			j.Cluster.CABundle = value
		case "--dns-cluster-ip":
			j.Kubelet.ClusterDNS = []string{value}
		case "--kubelet-extra-args":
			j.readFlags(strings.Fields(value))
		}
	}
	return nil
}

var (
	windowsCall   = regexp.MustCompile(`(?s)^<powershell>.*Start-EKSBootstrap\.ps1"?([^\n]*)\n.*</powershell>\s*$`)
	windowsOption = regexp.MustCompile(` -(\w+) '([^']*)'`)
)

func (j *Join) readPowerShell(text string) error {
	call := windowsCall.FindStringSubmatch(text)
	if call == nil {
		return errors.New("no <powershell> block calls Start-EKSBootstrap.ps1")
	}
	options := map[string]string{}
	for _, option := range windowsOption.FindAllStringSubmatch(call[1], -1) {
		options[option[1]] = option[2]
	}
	j.Cluster = Cluster{Name: options["EKSClusterName"], Endpoint: options["APIServerEndpoint"], CABundle: options["Base64ClusterCA"]}
	j.Kubelet.ClusterDNS = strings.Fields(options["DNSClusterIP"])
	j.readFlags(strings.Fields(options["KubeletExtraArgs"]))
	return nil
}

func (j *Join) readFlags(flags []string) {
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		value = strings.Trim(value, `"`)
		switch name {
		case "--node-labels":
			maps.Copy(j.Labels, splitPairs(value, "="))
		case "--register-with-taints":
			for taint := range strings.SplitSeq(value, ",") {
				rest, effect, _ := strings.Cut(taint, ":")
				key, value, _ := strings.Cut(rest, "=")
				j.Taints = append(j.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
			}
		case "--max-pods":
			pods, _ := strconv.ParseInt(value, 10, 32)
			j.Kubelet.MaxPods = new(int32(pods))
		case "--kube-reserved":
			j.Kubelet.KubeReserved = splitPairs(value, "=")
		case "--system-reserved":
			j.Kubelet.SystemReserved = splitPairs(value, "=")
		case "--eviction-hard":
			j.Kubelet.EvictionHard = splitPairs(value, "<")
		}
	}
}

func splitPairs(list, separator string) map[string]string {
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		key, value, _ := strings.Cut(pair, separator)
		pairs[key] = value
	}
	return pairs
}

func (j *Join) readTOML(text string) error {
	var document struct {
		Settings struct {
			Kubernetes struct {
				Name           string              `toml:"cluster-name"`
				Endpoint       string              `toml:"api-server"`
				CABundle       string              `toml:"cluster-certificate"`
				DNS            any                 `toml:"cluster-dns-ip"` // One address, or a list.
				MaxPods        *int32              `toml:"max-pods"`
				Labels         map[string]string   `toml:"node-labels"`
				Taints         map[string][]string `toml:"node-taints"`
				KubeReserved   map[string]string   `toml:"kube-reserved"`
				SystemReserved map[string]string   `toml:"system-reserved"`
				EvictionHard   map[string]string   `toml:"eviction-hard"`
			}
		}
	}
	if err := toml.Unmarshal([]byte(text), &document); err != nil {
		return err
	}
	settings := document.Settings.Kubernetes
	j.Cluster = Cluster{Name: settings.Name, Endpoint: settings.Endpoint, CABundle: settings.CABundle}
	j.Kubelet = awsv1.Kubelet{MaxPods: settings.MaxPods, KubeReserved: settings.KubeReserved, SystemReserved: settings.SystemReserved, EvictionHard: settings.EvictionHard}
	if settings.DNS != nil {
		j.Kubelet.ClusterDNS = strings.Fields(strings.Trim(fmt.Sprint(settings.DNS), "[]"))
	}
	maps.Copy(j.Labels, settings.Labels)
	for _, key := range slices.Sorted(maps.Keys(settings.Taints)) {
		for _, taint := range settings.Taints[key] {
			value, effect, _ := strings.Cut(taint, ":")
			j.Taints = append(j.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		}
	}
	return nil
}
