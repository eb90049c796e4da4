package api

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// IsResource reports whether a node can have a resource of that name.
func IsResource(name corev1.ResourceName) bool {
	switch name {
	case corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods, corev1.ResourceEphemeralStorage:
		return true
	}
	text := string(name)
	return (strings.Contains(text, "/") || strings.HasPrefix(text, corev1.ResourceHugePagesPrefix)) && len(validation.IsQualifiedName(text)) == 0
}
