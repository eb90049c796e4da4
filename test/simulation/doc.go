// Package simulation runs two replicas of the real controller against the sandbox in virtual time. A seed
// picks the pools, the workloads and the faults; the checks hold all along, and at rest.
// docs/reliability.md lists them, with what each excuses.
package simulation
