package awsv1

import (
	"reflect"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/cpuset"
)

// OtherKubeletFields is the rest of the kubelet's configuration file, which goes to the node as it is written.
type OtherKubeletFields struct {
	Address                                   *string                `json:"address,omitempty"`
	AllowedUnsafeSysctls                      []string               `json:"allowedUnsafeSysctls,omitempty"`
	Authentication                            *runtime.RawExtension  `json:"authentication,omitempty"`
	Authorization                             *runtime.RawExtension  `json:"authorization,omitempty"`
	CgroupDriver                              *string                `json:"cgroupDriver,omitempty"`
	CgroupRoot                                *string                `json:"cgroupRoot,omitempty"`
	CgroupsPerQOS                             *bool                  `json:"cgroupsPerQOS,omitempty"`
	ClusterDomain                             *string                `json:"clusterDomain,omitempty"`
	ConfigMapAndSecretChangeDetectionStrategy *string                `json:"configMapAndSecretChangeDetectionStrategy,omitempty"`
	ContainerLogMaxFiles                      *int32                 `json:"containerLogMaxFiles,omitempty"`
	ContainerLogMaxSize                       *string                `json:"containerLogMaxSize,omitempty"`
	ContainerLogMaxWorkers                    *int32                 `json:"containerLogMaxWorkers,omitempty"`
	ContainerLogMonitorInterval               *metav1.Duration       `json:"containerLogMonitorInterval,omitempty"`
	ContainerRuntimeEndpoint                  *string                `json:"containerRuntimeEndpoint,omitempty"`
	ContentType                               *string                `json:"contentType,omitempty"`
	CPUCFSQuotaPeriod                         *metav1.Duration       `json:"cpuCFSQuotaPeriod,omitempty"`
	CPUManagerPolicy                          *string                `json:"cpuManagerPolicy,omitempty"`
	CPUManagerPolicyOptions                   map[string]string      `json:"cpuManagerPolicyOptions,omitempty"`
	CPUManagerReconcilePeriod                 *metav1.Duration       `json:"cpuManagerReconcilePeriod,omitempty"`
	CrashLoopBackOff                          *runtime.RawExtension  `json:"crashLoopBackOff,omitempty"`
	DefaultPodSysctls                         map[string]string      `json:"defaultPodSysctls,omitempty"`
	EnableContentionProfiling                 *bool                  `json:"enableContentionProfiling,omitempty"`
	EnableControllerAttachDetach              *bool                  `json:"enableControllerAttachDetach,omitempty"`
	EnableDebugFlagsHandler                   *bool                  `json:"enableDebugFlagsHandler,omitempty"`
	EnableDebuggingHandlers                   *bool                  `json:"enableDebuggingHandlers,omitempty"`
	EnableProfilingHandler                    *bool                  `json:"enableProfilingHandler,omitempty"`
	EnableServer                              *bool                  `json:"enableServer,omitempty"`
	EnableSystemLogHandler                    *bool                  `json:"enableSystemLogHandler,omitempty"`
	EnableSystemLogQuery                      *bool                  `json:"enableSystemLogQuery,omitempty"`
	EnforceNodeAllocatable                    []string               `json:"enforceNodeAllocatable,omitempty"`
	EventBurst                                *int32                 `json:"eventBurst,omitempty"`
	EventRecordQPS                            *int32                 `json:"eventRecordQPS,omitempty"`
	EvictionMinimumReclaim                    map[string]string      `json:"evictionMinimumReclaim,omitempty"`
	EvictionPressureTransitionPeriod          *metav1.Duration       `json:"evictionPressureTransitionPeriod,omitempty"`
	FailCgroupV1                              *bool                  `json:"failCgroupV1,omitempty"`
	FailSwapOn                                *bool                  `json:"failSwapOn,omitempty"`
	FeatureGates                              map[string]bool        `json:"featureGates,omitempty"`
	FileCheckFrequency                        *metav1.Duration       `json:"fileCheckFrequency,omitempty"`
	HairpinMode                               *string                `json:"hairpinMode,omitempty"`
	HealthzBindAddress                        *string                `json:"healthzBindAddress,omitempty"`
	HealthzPort                               *int32                 `json:"healthzPort,omitempty"`
	HTTPCheckFrequency                        *metav1.Duration       `json:"httpCheckFrequency,omitempty"`
	ImageMaximumGCAge                         *metav1.Duration       `json:"imageMaximumGCAge,omitempty"`
	ImageMinimumGCAge                         *metav1.Duration       `json:"imageMinimumGCAge,omitempty"`
	ImagePullCredentialsVerificationPolicy    *string                `json:"imagePullCredentialsVerificationPolicy,omitempty"`
	ImageServiceEndpoint                      *string                `json:"imageServiceEndpoint,omitempty"`
	IPTablesDropBit                           *int32                 `json:"iptablesDropBit,omitempty"`
	IPTablesMasqueradeBit                     *int32                 `json:"iptablesMasqueradeBit,omitempty"`
	KernelMemcgNotification                   *bool                  `json:"kernelMemcgNotification,omitempty"`
	KubeAPIBurst                              *int32                 `json:"kubeAPIBurst,omitempty"`
	KubeAPIQPS                                *int32                 `json:"kubeAPIQPS,omitempty"`
	KubeletCgroups                            *string                `json:"kubeletCgroups,omitempty"`
	KubeReservedCgroup                        *string                `json:"kubeReservedCgroup,omitempty"`
	LocalStorageCapacityIsolation             *bool                  `json:"localStorageCapacityIsolation,omitempty"`
	Logging                                   *runtime.RawExtension  `json:"logging,omitempty"`
	MakeIPTablesUtilChains                    *bool                  `json:"makeIPTablesUtilChains,omitempty"`
	MaxOpenFiles                              *int64                 `json:"maxOpenFiles,omitempty"`
	MaxParallelImagePulls                     *int32                 `json:"maxParallelImagePulls,omitempty"`
	MemoryManagerPolicy                       *string                `json:"memoryManagerPolicy,omitempty"`
	MemoryReservationPolicy                   *string                `json:"memoryReservationPolicy,omitempty"`
	MemorySwap                                *runtime.RawExtension  `json:"memorySwap,omitempty"`
	MemoryThrottlingFactor                    *float64               `json:"memoryThrottlingFactor,omitempty"`
	MergeDefaultEvictionSettings              *bool                  `json:"mergeDefaultEvictionSettings,omitempty"`
	NodeLeaseDurationSeconds                  *int32                 `json:"nodeLeaseDurationSeconds,omitempty"`
	NodeStatusMaxImages                       *int32                 `json:"nodeStatusMaxImages,omitempty"`
	NodeStatusReportFrequency                 *metav1.Duration       `json:"nodeStatusReportFrequency,omitempty"`
	NodeStatusUpdateFrequency                 *metav1.Duration       `json:"nodeStatusUpdateFrequency,omitempty"`
	OOMScoreAdj                               *int32                 `json:"oomScoreAdj,omitempty"`
	PodCIDR                                   *string                `json:"podCIDR,omitempty"`
	PodLogsDir                                *string                `json:"podLogsDir,omitempty"`
	PodPidsLimit                              *int64                 `json:"podPidsLimit,omitempty"`
	Port                                      *int32                 `json:"port,omitempty"`
	PreloadedImagesVerificationAllowlist      []string               `json:"preloadedImagesVerificationAllowlist,omitempty"`
	ProtectKernelDefaults                     *bool                  `json:"protectKernelDefaults,omitempty"`
	ProviderID                                *string                `json:"providerID,omitempty"`
	QOSReserved                               map[string]string      `json:"qosReserved,omitempty"`
	ReadOnlyPort                              *int32                 `json:"readOnlyPort,omitempty"`
	RegisterNode                              *bool                  `json:"registerNode,omitempty"`
	RegistryBurst                             *int32                 `json:"registryBurst,omitempty"`
	RegistryPullQPS                           *int32                 `json:"registryPullQPS,omitempty"`
	ReservedMemory                            []runtime.RawExtension `json:"reservedMemory,omitempty"`
	ReservedSystemCPUs                        *string                `json:"reservedSystemCPUs,omitempty"`
	ResolverConfig                            *string                `json:"resolvConf,omitempty"`
	RotateCertificates                        *bool                  `json:"rotateCertificates,omitempty"`
	RunOnce                                   *bool                  `json:"runOnce,omitempty"`
	RuntimeRequestTimeout                     *metav1.Duration       `json:"runtimeRequestTimeout,omitempty"`
	SeccompDefault                            *bool                  `json:"seccompDefault,omitempty"`
	SerializeImagePulls                       *bool                  `json:"serializeImagePulls,omitempty"`
	ServerTLSBootstrap                        *bool                  `json:"serverTLSBootstrap,omitempty"`
	ShowHiddenMetricsForVersion               *string                `json:"showHiddenMetricsForVersion,omitempty"`
	ShutdownGracePeriod                       *metav1.Duration       `json:"shutdownGracePeriod,omitempty"`
	ShutdownGracePeriodByPodPriority          []runtime.RawExtension `json:"shutdownGracePeriodByPodPriority,omitempty"`
	ShutdownGracePeriodCriticalPods           *metav1.Duration       `json:"shutdownGracePeriodCriticalPods,omitempty"`
	SingleProcessOOMKill                      *bool                  `json:"singleProcessOOMKill,omitempty"`
	StaticPodPath                             *string                `json:"staticPodPath,omitempty"`
	StaticPodURL                              *string                `json:"staticPodURL,omitempty"`
	StaticPodURLHeader                        map[string][]string    `json:"staticPodURLHeader,omitempty"`
	StreamingConnectionIdleTimeout            *metav1.Duration       `json:"streamingConnectionIdleTimeout,omitempty"`
	SyncFrequency                             *metav1.Duration       `json:"syncFrequency,omitempty"`
	SystemCgroups                             *string                `json:"systemCgroups,omitempty"`
	SystemReservedCgroup                      *string                `json:"systemReservedCgroup,omitempty"`
	TLSCertFile                               *string                `json:"tlsCertFile,omitempty"`
	TLSCipherSuites                           []string               `json:"tlsCipherSuites,omitempty"`
	TLSCurvePreferences                       []int32                `json:"tlsCurvePreferences,omitempty"`
	TLSMinVersion                             *string                `json:"tlsMinVersion,omitempty"`
	TLSPrivateKeyFile                         *string                `json:"tlsPrivateKeyFile,omitempty"`
	TopologyManagerPolicy                     *string                `json:"topologyManagerPolicy,omitempty"`
	TopologyManagerPolicyOptions              map[string]string      `json:"topologyManagerPolicyOptions,omitempty"`
	TopologyManagerScope                      *string                `json:"topologyManagerScope,omitempty"`
	Tracing                                   *runtime.RawExtension  `json:"tracing,omitempty"`
	UserNamespaces                            *runtime.RawExtension  `json:"userNamespaces,omitempty"`
	VolumePluginDir                           *string                `json:"volumePluginDir,omitempty"`
	VolumeStatsAggPeriod                      *metav1.Duration       `json:"volumeStatsAggPeriod,omitempty"`
}

// OtherFields returns the names of the OtherKubeletFields that are set. The kubelet may be nil.
func (k *Kubelet) OtherFields() (names []string) {
	if k == nil {
		return nil
	}
	for field, value := range reflect.ValueOf(k.OtherKubeletFields).Fields() {
		if !value.IsZero() {
			names = append(names, strings.TrimSuffix(field.Tag.Get("json"), ",omitempty"))
		}
	}
	return names
}

// CountCPUs returns how many CPUs a list such as 0-1,4 names, and whether it can be read.
func CountCPUs(list string) (count int, readable bool) {
	// The library would expand a range of any length.
	if longNumber.MatchString(list) {
		return 0, false
	}
	set, err := cpuset.Parse(list)
	return set.Size(), err == nil
}

var longNumber = regexp.MustCompile(`[0-9]{5}`)
