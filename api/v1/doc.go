// Package v1 holds the wire types of karpenter.sh/v1: NodePool and NodeClaim.
//
// +groupName=karpenter.sh
// +kubebuilder:object:generate=true
package v1

import "k8s.io/apimachinery/pkg/runtime/schema"

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "karpenter.sh", Version: "v1"}
