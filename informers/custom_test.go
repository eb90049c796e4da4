package informers

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestAQuantityOutOfRangeIsNamedAndNotDecoded(t *testing.T) {
	var raw unstructured.Unstructured
	require.NoError(t, raw.UnmarshalJSON([]byte(`{"kind": "Provisioner", "metadata": {"name": "default"}, "spec": {
		"labels": {"commit": "12e4567"}, "limits": {"resources": {"cpu": "1e-999999999", "memory": "1Ti"}}}}`)))
	pool := readPool(&raw).Spec
	assert.Equal(t, "spec.limits.resources.cpu: is out of range", pool.Problem)
	assert.Equal(t, "12e4567", pool.Labels["commit"])
}
