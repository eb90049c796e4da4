package api

import (
	resourcev1 "k8s.io/api/resource/v1"
)

// Devices are those that one driver publishes for a machine in its ResourceSlices.
type Devices struct {
	Driver         string                  `json:"driver"`
	Devices        []resourcev1.Device     `json:"devices"`
	SharedCounters []resourcev1.CounterSet `json:"sharedCounters,omitempty"`
}

// LearnedDevices holds what nodes have published, by pool ("NodePool/default") and then by instance type. Nodes that
// belong to no pool are under "".
type LearnedDevices map[string]map[string][]Devices
