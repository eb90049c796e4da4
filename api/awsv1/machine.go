package awsv1

// BlockDeviceMapping attaches one disk at launch.
type BlockDeviceMapping struct {
	DeviceName string `json:"deviceName,omitempty"`
	EBS        *EBS   `json:"ebs,omitempty"`
	// RootVolume marks the disk that backs the kubelet's ephemeral storage.
	RootVolume bool `json:"rootVolume,omitempty"`
}

// EBS describes a volume.
// +kubebuilder:validation:XValidation:rule="has(self.volumeSize) || has(self.snapshotID)",message="a volume needs a volumeSize or a snapshotID"
// +kubebuilder:validation:XValidation:rule="!has(self.volumeInitializationRate) || (has(self.snapshotID) && size(self.snapshotID) > 0)",message="volumeInitializationRate needs a snapshotID"
type EBS struct {
	DeleteOnTermination *bool  `json:"deleteOnTermination,omitempty"`
	Encrypted           *bool  `json:"encrypted,omitempty"`
	IOPS                *int64 `json:"iops,omitempty"`
	KMSKeyID            string `json:"kmsKeyID,omitempty"`
	SnapshotID          string `json:"snapshotID,omitempty"`
	Throughput          *int64 `json:"throughput,omitempty"`
	// +kubebuilder:validation:Minimum=100
	// +kubebuilder:validation:Maximum=300
	VolumeInitializationRate *int32 `json:"volumeInitializationRate,omitempty"`
	// VolumeSize is a whole number of Gi, G, Ti or T. It is rounded up to whole GiB.
	// +kubebuilder:validation:MaxLength=8
	// +kubebuilder:validation:Pattern=`^[1-9][0-9]*[GT]i?$`
	// +kubebuilder:validation:XValidation:rule="int(self.find('[0-9]+')) <= (self.endsWith('Gi') ? 59000 : self.endsWith('G') ? 64000 : self.endsWith('Ti') ? 58 : 64)",message="a volume has at most 59000Gi, 64000G, 58Ti or 64T"
	VolumeSize string `json:"volumeSize,omitempty"`
	// +kubebuilder:validation:Enum=standard;io1;io2;gp2;sc1;st1;gp3
	VolumeType string `json:"volumeType,omitempty"`
}

// ConnectionTracking sets the idle timeouts of a network interface, in seconds.
// +kubebuilder:validation:XValidation:rule="has(self.tcpEstablishedTimeout) || has(self.udpStreamTimeout) || has(self.udpTimeout)",message="set at least one timeout"
type ConnectionTracking struct {
	// +kubebuilder:validation:Minimum=60
	// +kubebuilder:validation:Maximum=432000
	TCPEstablishedTimeout *int32 `json:"tcpEstablishedTimeout,omitempty"`
	// +kubebuilder:validation:Minimum=60
	// +kubebuilder:validation:Maximum=180
	UDPStreamTimeout *int32 `json:"udpStreamTimeout,omitempty"`
	// +kubebuilder:validation:Minimum=30
	// +kubebuilder:validation:Maximum=60
	UDPTimeout *int32 `json:"udpTimeout,omitempty"`
}

// CPUOptions sets processor features.
type CPUOptions struct {
	// +kubebuilder:validation:Enum=enabled;disabled
	NestedVirtualization string `json:"nestedVirtualization,omitempty"`
}

// MetadataOptions governs access to the instance metadata service.
type MetadataOptions struct {
	// +kubebuilder:default=enabled
	// +kubebuilder:validation:Enum=enabled;disabled
	HTTPEndpoint string `json:"httpEndpoint,omitempty"`
	// +kubebuilder:default=disabled
	// +kubebuilder:validation:Enum=enabled;disabled
	HTTPProtocolIPv6 string `json:"httpProtocolIPv6,omitempty"`
	// HTTPPutResponseHopLimit of 1 keeps out pods that are not on the host network.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=64
	HTTPPutResponseHopLimit *int64 `json:"httpPutResponseHopLimit,omitempty"`
	// +kubebuilder:default=required
	// +kubebuilder:validation:Enum=required;optional
	HTTPTokens string `json:"httpTokens,omitempty"`
}

// NetworkInterface attaches one interface at launch.
type NetworkInterface struct {
	// +kubebuilder:validation:Minimum=0
	DeviceIndex int32 `json:"deviceIndex"`
	// +kubebuilder:validation:Enum=interface;efa-only
	InterfaceType string `json:"interfaceType"`
	// +kubebuilder:validation:Minimum=0
	NetworkCardIndex int32 `json:"networkCardIndex"`
}

// Kubelet holds the settings of the same names in the kubelet's own configuration. Those that
// change a node's allocatable are taken into account when planning.
// +kubebuilder:validation:XValidation:rule="!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent) || self.imageGCLowThresholdPercent < self.imageGCHighThresholdPercent",message="imageGCHighThresholdPercent must be above imageGCLowThresholdPercent"
// +kubebuilder:validation:XValidation:rule="!has(self.evictionSoft) || self.evictionSoft.all(signal, has(self.evictionSoftGracePeriod) && signal in self.evictionSoftGracePeriod)",message="each signal of evictionSoft needs an evictionSoftGracePeriod"
type Kubelet struct {
	ClusterDNS  []string `json:"clusterDNS,omitempty"`
	CPUCFSQuota *bool    `json:"cpuCFSQuota,omitempty"`
	// +kubebuilder:validation:XValidation:rule="self.all(signal, signal in ['memory.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree', 'pid.available'])",message="the signals are memory.available, pid.available, and available and inodesFree of nodefs and imagefs"
	EvictionHard              map[string]string `json:"evictionHard,omitempty"`
	EvictionMaxPodGracePeriod *int32            `json:"evictionMaxPodGracePeriod,omitempty"`
	// +kubebuilder:validation:XValidation:rule="self.all(signal, signal in ['memory.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree', 'pid.available'])",message="the signals are memory.available, pid.available, and available and inodesFree of nodefs and imagefs"
	EvictionSoft            map[string]string `json:"evictionSoft,omitempty"`
	EvictionSoftGracePeriod map[string]string `json:"evictionSoftGracePeriod,omitempty"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	ImageGCHighThresholdPercent *int32 `json:"imageGCHighThresholdPercent,omitempty"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	ImageGCLowThresholdPercent *int32 `json:"imageGCLowThresholdPercent,omitempty"`
	// +kubebuilder:validation:XValidation:rule="self.all(name, name in ['cpu', 'memory', 'ephemeral-storage', 'pid'] && !self[name].startsWith('-'))",message="only cpu, memory, ephemeral-storage and pid can be reserved, and not below 0"
	KubeReserved map[string]string `json:"kubeReserved,omitempty"`
	// +kubebuilder:validation:Minimum=0
	MaxPods *int32 `json:"maxPods,omitempty"`
	// +kubebuilder:validation:Minimum=0
	PodsPerCore *int32 `json:"podsPerCore,omitempty"`
	// +kubebuilder:validation:XValidation:rule="self.all(name, name in ['cpu', 'memory', 'ephemeral-storage', 'pid'] && !self[name].startsWith('-'))",message="only cpu, memory, ephemeral-storage and pid can be reserved, and not below 0"
	SystemReserved map[string]string `json:"systemReserved,omitempty"`

	OtherKubeletFields `json:",inline"`
}

// The keys that a kubelet takes in its reservations and in its eviction settings.
var (
	Reservable      = []string{"cpu", "memory", "ephemeral-storage", "pid"}
	EvictionSignals = []string{"memory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree", "pid.available"}
)
