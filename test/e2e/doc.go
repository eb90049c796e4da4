// Package e2e runs the built binary against a real control plane, on the simulated cloud and on
// hack/fake-ec2. The fault tests are small unless FULL is set.
package e2e
