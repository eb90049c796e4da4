package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
	"joiner.dev/joiner/test/controlplane"
)

// refused runs the binary, which must end with status 2 and one line, and returns that line.
func refused(t *testing.T, variable string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), binary(t, "joiner"), args...)
	command.Env = append(fakeec2.Environment(), "HOME="+t.TempDir(), "BIND_ADDRESS=127.0.0.1", "AWS_ENDPOINT=http://127.0.0.1:1", variable)
	output, _ := command.CombinedOutput()
	assert.Equal(t, 2, command.ProcessState.ExitCode(), string(output))
	assert.Equal(t, 1, strings.Count(string(output), "\n"), string(output))
	return string(output)
}

func TestABadSettingGivesOneLineThatNamesIt(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "broken.yaml")
	require.NoError(t, os.WriteFile(broken, []byte("clusters: [\n"), 0o600))
	for args, named := range map[string]string{
		"--wrokers 3":                        "wrokers",
		"--workers 0":                        "--workers",
		"--cloud gcp":                        "--cloud",
		"--batch-idle-duration 1h":           "--batch-max-duration",
		"--liveness-timeout 5":               "liveness-timeout",
		"--cloud sim":                        ".kube/config",
		"--cloud sim --kubeconfig " + broken: broken,
		"--cloud sim --catalog " + broken:    broken,
	} {
		assert.Contains(t, refused(t, "UNUSED=", strings.Fields(args)...), named)
	}
	assert.Contains(t, refused(t, "BIND_HOLD=long"), "BIND_HOLD")
	assert.Contains(t, refused(t, "KUBECONFIG="+broken, "--cloud", "sim"), broken)
}

func TestAClusterThatJoinerCannotWorkOnIsRefused(t *testing.T) {
	t.Parallel()
	cluster := controlplane.Start(t, controlplane.Options{NoCRDs: true, NoScheduler: true, NoControllerManager: true})
	kubeconfig := "KUBECONFIG=" + cluster.Kubeconfig
	assert.Contains(t, refused(t, kubeconfig, "--cloud", "sim"), "joiner crds | kubectl apply --server-side -f -")

	crds, err := exec.CommandContext(t.Context(), binary(t, "joiner"), "crds").Output()
	require.NoError(t, err)
	_, err = cluster.TryKubectl(string(crds), "apply", "--server-side", "-f", "-")
	require.NoError(t, err)
	cluster.Kubectl("wait", "--for", "condition=Established", "crds", "--all")
	cluster.Apply(`---
{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: real},
		spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: []}}`)
	cluster.Kubectl("patch", "nodeclaim", "real", "--subresource", "status", "--type", "merge", "--patch", `{"status": {"providerID": "aws:///a/i-1"}}`)
	assert.Contains(t, refused(t, kubeconfig, "--cloud", "sim"), "NodeClaim real")
	assert.Contains(t, refused(t, kubeconfig), "--cluster-name")
}

func TestTheDemoTellsItsStoryAndEnds(t *testing.T) {
	t.Parallel()
	output, err := exec.CommandContext(t.Context(), binary(t, "joiner"), "demo").CombinedOutput()
	require.NoError(t, err, string(output))
	assert.Regexp(t, `(?s)Scale-up.*Launched.*Release.*Repack.*Node rollout.*Drifted.*USD/h \(-\d+%\)\. No service was ever without`, string(output))
}
