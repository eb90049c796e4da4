package manifest_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

const dumpedPod = `- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      app: web
    name: web-%d
    namespace: shop
    uid: 0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0
  spec:
    containers:
    - args:
      - --port=80
      image: web
      name: web
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
    nodeName: node
  status:
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      status: "True"
      type: Ready
    phase: Running
`

func BenchmarkReadDump(b *testing.B) {
	var dump strings.Builder
	dump.WriteString("apiVersion: v1\nkind: List\nitems:\n")
	for i := range 15_000 {
		fmt.Fprintf(&dump, dumpedPod, i)
	}
	var list any
	require.NoError(b, yaml.Unmarshal([]byte(dump.String()), &list))
	asJSON, err := json.MarshalIndent(list, "", "    ")
	require.NoError(b, err)
	for format, text := range map[string]string{"YAML": dump.String(), "JSON": string(asJSON)} {
		b.Run(format, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				_, err := read(text)
				require.NoError(b, err)
			}
		})
	}
}
