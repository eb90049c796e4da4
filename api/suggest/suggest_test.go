package suggest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestClosest(t *testing.T) {
	known := []string{"--live", "--filename", "--kube-context", "nodeSelector", "plan", "web-2", "web-1"}
	for word, want := range map[string]string{
		"plna":         "plan",
		"NODESELECTER": "nodeSelector",
		"--file":       "--filename",
		"--context":    "--kube-context",
		"web-3":        "web-1",
		"tolerations":  "",
		"":             "",
	} {
		got, ok := Closest(word, known)
		assert.Equal(t, want, got, word)
		assert.Equal(t, want != "", ok, word)
	}
}
