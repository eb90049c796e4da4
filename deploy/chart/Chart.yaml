apiVersion: v2
name: joiner
description: A Kubernetes node autoscaler that reads Karpenter's manifests
type: application
version: 0.1.0
appVersion: "0.1.0"
