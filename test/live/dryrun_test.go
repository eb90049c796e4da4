package live

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
	"joiner.dev/joiner/test/controlplane"
)

const expiringPool = `
apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata: {name: old}
spec:
  labels: {team: old}
  provider:
    instanceProfile: node-profile
    subnetSelector: {karpenter.sh/discovery: test}
    securityGroupSelector: {karpenter.sh/discovery: test}
---
`

func TestDryRunSaysWhatItWouldDoAndWritesNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t, controlplane.Options{})
	fake, account := startAccount(t, c)
	_, stop := startDaemon(t, append(account, "--kubeconfig", c.Kubeconfig, "--disable-leader-election", "--status-page=false")...)
	c.Apply(nodeClass + nodePool("idle", "1") + nodePool("edited", "1") + expiringPool +
		deployment("idle", 1, "1", "team: idle") + deployment("edited", 1, "1", "team: edited") + deployment("old", 1, "1", "team: old"))
	c.awaitRunning(t, 3)
	stop()

	c.Apply(nodePool("edited", "2") + nodePool("fresh", "1") + deployment("idle", 0, "1", "team: idle") + deployment("fresh", 1, "1", "team: fresh"))
	c.Kubectl("patch", "provisioner", "old", "--type", "merge", "-p", `{"spec": {"ttlSecondsUntilExpired": 1}}`)
	fake.Send("{}")
	before := fake.Calls()
	logged, stop := startDaemon(t, append(account, "--kubeconfig", c.reader, "--dry-run", "--status-port", "0",
		"--interruption-queue", fakeec2.Queue, "--disruption-interval", "200ms")...)
	wanted := []string{`Would launch fresh-1 as c6a.xlarge`, `due to go: it has drifted, as NodePool/edited or its node class changed`}
	for team, cause := range map[string]string{"idle": "Empty", "edited": "Drifted", "old": "Expired"} {
		wanted = append(wanted, fmt.Sprintf(`Would remove %s \(%s\)`, c.nameOf("nodes", "team="+team), cause))
	}
	eventually(t, logged.String, wanted...)
	page := regexp.MustCompile(`url=(\S+)`).FindStringSubmatch(logged.String())[1]
	eventually(t, func() string { return fetch(t, page) }, append(wanted, "This is a dry run")...)
	exported := fetch(t, "http://"+regexp.MustCompile(`metrics=(\S+)`).FindStringSubmatch(logged.String())[1]+"/metrics")
	require.Contains(t, exported, "\njoiner_leader 0\n")
	require.NotRegexp(t, `joiner_(price_per_hour|nodes|pool_\w+|pods_\w+)\b`, exported)
	stop()

	require.NotRegexp(t, `level=(WARN|ERROR)`, logged.String())
	c.requireOnlyReads(t)
	requireOnlyQuestions(t, fake, before)
	require.Len(t, fake.Machines(), 3)
	require.Equal(t, 1, fake.Queued())
}

func fetch(t *testing.T, url string) string {
	reply, err := http.Get(url)
	require.NoError(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return string(body)
}
