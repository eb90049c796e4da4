// Package awsv1 holds the wire types of karpenter.k8s.aws/v1: EC2NodeClass.
//
// +groupName=karpenter.k8s.aws
// +versionName=v1
// +kubebuilder:object:generate=true
package awsv1

import "k8s.io/apimachinery/pkg/runtime/schema"

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "karpenter.k8s.aws", Version: "v1"}
