package plan

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli"
)

func TestAPoolThatLeavesNoInstanceTypeIsBadInput(t *testing.T) {
	run := func(key, value string) error {
		pool := fmt.Sprintf(`---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: a}, spec: {template: {spec: {
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: a}, requirements: [{key: %s, operator: In, values: [%s]}]}}}}`, key, value)
		return Run(t.Context(), []string{"-f", "-"}, cli.Streams{In: strings.NewReader(pool), Out: io.Discard, Err: io.Discard})
	}
	for key, value := range map[string]string{
		"karpenter.k8s.aws/instance-catgory": "c", "karpenter.k8s.aws/instance-family": "c6q",
		"node.kubernetes.io/instance-type": "c6a.lrage", "karpenter.sh/capacity-type": "sopt",
	} {
		err := run(key, value)
		assert.Equal(t, 2, cli.ExitCode(err), key)
		require.ErrorContains(t, err, key)
	}
	for key, value := range map[string]string{
		"topology.kubernetes.io/zone": "eu-west-1a", "karpenter.sh/capacity-type": "reserved", "karpenter.k8s.aws/placement-group-id": "pg-1",
	} {
		assert.NoError(t, run(key, value), "only an account knows of %s", key)
	}
}
