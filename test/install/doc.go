// Package install tests what is in deploy/: the chart, the manifests rendered from it, and the IAM policy.
package install
