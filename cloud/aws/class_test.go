package aws_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/awsv1alpha1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
)

func (a *account) imageOf(m fakeec2.Machine) (name string) {
	a.fake.Edit(func(account *fakeec2.Account) {
		name = account.Images[slices.IndexFunc(account.Images, func(i fakeec2.Image) bool { return i.ID == m.Template.Data.Get("ImageId") })].Name
	})
	return name
}

func (a *account) profiles() (profiles []fakeec2.Profile) {
	a.fake.Edit(func(account *fakeec2.Account) { profiles = slices.Clone(account.Profiles) })
	return profiles
}

func TestClassResolvesIntoStatus(t *testing.T) {
	a := newAccount(t, fakeec2.Options{PageSize: 2, Sim: sim.Options{Catalog: oneType(0.09)}})
	status := a.status(pool(t, "subnetSelectorTerms: [{id: subnet-00000002}, {tags: {karpenter.sh/discovery: te*}}]\nsecurityGroupSelectorTerms: [{name: nodes}]"))
	require.Len(t, status.Subnets, 3)
	require.Equal(t, awsv1.Subnet{ID: "subnet-00000001", Zone: zoneA, ZoneID: "use1-az1"}, status.Subnets[0])
	require.Equal(t, []awsv1.SecurityGroup{{ID: "sg-00000001", Name: "nodes"}}, status.SecurityGroups)
	require.Len(t, status.AMIs, 4, "the variant that is not published is passed over")
	require.Equal(t, fakeec2.Profile{
		Name: status.InstanceProfile, Path: "/karpenter/us-east-1/test/class-uid/", Role: fakeec2.Role,
		Tags: map[string]string{"kubernetes.io/cluster/test": "owned", "eks:eks-cluster-name": "test", api.LabelEC2NodeClass: "general", corev1.LabelTopologyRegion: "us-east-1"},
	}, a.profiles()[1])
}

func TestAClassIsReadyOnlyOnceEC2KnowsItsProfile(t *testing.T) {
	a, spec := newAccount(t, fakeec2.Options{ProfileLag: 10 * time.Second}), pool(t, "")
	_, err := a.ResolveClass(t.Context(), spec.Class)
	require.ErrorContains(t, err, "does not know the new instance profile")
	require.NotErrorAs(t, err, new(*cloud.ConfigError), "it is tried again")
	a.clock.Step(10 * time.Second)
	a.status(spec)
	a.launchOne(specOf(spec))
}

func TestEachFamilyJoinsOnTheRightImage(t *testing.T) {
	a := usualAccount(t)
	a.fake.Edit(func(account *fakeec2.Account) { account.Publish("20250601") })
	for _, c := range [][3]string{
		{"al2023@latest", "c6a.large", "amazon-eks-node-al2023-x86_64-standard-1.32-v20250601"},
		{"al2023@v20250101", "m7g.large", "amazon-eks-node-al2023-arm64-standard-1.32-v20250101"},
		{"al2023@latest", "g5.xlarge", "amazon-eks-node-al2023-x86_64-nvidia-1.32-v20250601"},
		{"al2023@latest", "inf2.xlarge", "amazon-eks-node-al2023-x86_64-neuron-1.32-v20250601"},
		{"al2@latest", "m7g.large", "amazon-eks-arm64-node-1.32-v20250601"},
		{"al2@v20250101", "inf2.xlarge", "amazon-eks-gpu-node-1.32-v20250101"},
		{"bottlerocket@v1.0.20250101", "inf2.xlarge", "bottlerocket-aws-k8s-1.32-x86_64-v1.0.20250101"},
		{"bottlerocket@latest", "g5.xlarge", "bottlerocket-aws-k8s-1.32-nvidia-x86_64-v1.0.20250601"},
	} {
		spec := specOf(pool(t, "amiSelectorTerms: [{alias: "+c[0]+"}]"), choose(api.Spot, c[1])...)
		spec.Labels = map[string]string{"team": "a", "node-role.kubernetes.io/worker": "", corev1.LabelTopologyZone: zoneA}
		launched := a.launchOne(spec)
		require.Equal(t, c[2], a.imageOf(launched))
		instance, _ := a.fake.Fleet.Instance(launched.ID)
		require.Equal(t, map[string]string{"team": "a", api.LabelCapacityType: api.Spot}, instance.Request.Labels)
		require.Equal(t, []corev1.Taint{notReady}, instance.Request.Taints)
	}
}

func TestImagesBySelector(t *testing.T) {
	a := usualAccount(t)
	a.fake.Edit(func(account *fakeec2.Account) {
		account.Parameters["/ours/image"] = "ami-old"
		account.Images = append(account.Images,
			fakeec2.Image{ID: "ami-old", Name: "ours-1", Arch: "x86_64", Created: "2025-01-01T00:00:00.000Z", Tags: map[string]string{"team": "a"}},
			fakeec2.Image{ID: "ami-new", Name: "ours-2", Arch: "x86_64", Created: "2025-02-01T00:00:00.000Z"},
			fakeec2.Image{ID: "ami-withdrawn", Name: "ours-3", Arch: "x86_64", Created: "2025-03-01T00:00:00.000Z", Deprecated: "2025-04-01T00:00:00.000Z"},
			fakeec2.Image{ID: "ami-stranger", Name: "ours-4", Owner: "999999999999", Arch: "x86_64", Created: "2025-05-01T00:00:00.000Z"})
	})
	for term, want := range map[string]string{
		"{name: ours-*}": "ami-new", `{name: ours-*, owner: "999999999999"}`: "ami-stranger", "{tags: {team: a}}": "ami-old",
		"{id: ami-withdrawn}": "ami-withdrawn", "{ssmParameter: /ours/image}": "ami-old", "{id: ami-old}, {id: ami-new}": "ami-new",
	} {
		spec := pool(t, "amiFamily: AL2023\namiSelectorTerms: ["+term+"]")
		images := a.status(spec).AMIs
		require.Len(t, images, 1)
		require.Equal(t, want, images[0].ID, term)
		require.Equal(t, want == "ami-withdrawn", images[0].Deprecated)
		require.False(t, slices.ContainsFunc(a.types(spec), func(t cloud.InstanceType) bool { return t.Labels[corev1.LabelArchStable] == "arm64" }))
	}
}

func TestCustomUserDataIsPassedOnUntouched(t *testing.T) {
	a := usualAccount(t)
	a.launch("custom", 1, specOf(pool(t, "amiFamily: Custom\nuserData: '#!/bin/sh'")))
	launched := a.fake.Machines()[0]
	require.Equal(t, "#!/bin/sh", launched.Template.UserData)
	require.NotEmpty(t, launched.JoinError)
}

func TestFieldsReachTheLaunchTemplate(t *testing.T) {
	a := usualAccount(t)
	a.fake.Edit(func(account *fakeec2.Account) {
		account.PlacementGroups = []fakeec2.PlacementGroup{{ID: "pg-1", Name: "apart", Strategy: "spread"}}
	})
	const card1, disk = "NetworkInterface.1.", "BlockDeviceMapping.1."
	for class, want := range map[string]map[string]string{
		"": {
			"MetadataOptions.HttpTokens": "required", "MetadataOptions.HttpPutResponseHopLimit": "1", "Monitoring.Enabled": "false",
			"MetadataOptions.HttpProtocolIpv6": "",
			disk + "DeviceName":                "/dev/xvda", disk + "Ebs.VolumeSize": "20", disk + "Ebs.Encrypted": "true",
			card1 + "SecurityGroupId.1": "sg-00000001", card1 + "AssociatePublicIpAddress": "",
		},
		"amiSelectorTerms: [{alias: bottlerocket@latest}]": {disk + "Ebs.VolumeSize": "4", "BlockDeviceMapping.2.DeviceName": "/dev/xvdb"},
		"role: ''\ninstanceProfile: node-profile":          {"IamInstanceProfile.Name": "node-profile"},
		"associatePublicIPAddress: false":                  {card1 + "AssociatePublicIpAddress": "false"},
		"detailedMonitoring: true":                         {"Monitoring.Enabled": "true"},
		"ipPrefixCount: 2":                                 {card1 + "Ipv4PrefixCount": "2"},
		"placementGroupSelector: {name: apart}":            {"Placement.GroupId": "pg-1"},
		"cpuOptions: {nestedVirtualization: disabled}":     {"CpuOptions.NestedVirtualization": ""},
		"metadataOptions: {httpEndpoint: disabled, httpProtocolIPv6: enabled, httpPutResponseHopLimit: 2, httpTokens: optional}": {
			"MetadataOptions.HttpEndpoint": "disabled", "MetadataOptions.HttpProtocolIpv6": "enabled",
			"MetadataOptions.HttpPutResponseHopLimit": "2", "MetadataOptions.HttpTokens": "optional",
		},
		"connectionTracking: {tcpEstablishedTimeout: 300, udpStreamTimeout: 90, udpTimeout: 45}": {
			card1 + "ConnectionTrackingSpecification.TcpEstablishedTimeout": "300",
			card1 + "ConnectionTrackingSpecification.UdpStreamTimeout":      "90", card1 + "ConnectionTrackingSpecification.UdpTimeout": "45",
		},
		"blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {deleteOnTermination: false, encrypted: true, iops: 4000, kmsKeyID: key, snapshotID: snap-1, throughput: 200, volumeSize: 100G, volumeType: gp3}}]": {
			disk + "Ebs.DeleteOnTermination": "false", disk + "Ebs.Iops": "4000", disk + "Ebs.KmsKeyId": "key", disk + "Ebs.SnapshotId": "snap-1",
			disk + "Ebs.Throughput": "200", disk + "Ebs.VolumeSize": "94", disk + "Ebs.VolumeType": "gp3",
		},
	} {
		data := a.launchOne(specOf(pool(t, class))).Template.Data
		for path, value := range want {
			require.Equal(t, value, data.Get(path), "%s: %s", class, path)
		}
	}
}

func TestIPv6ClusterGivesNodesAnAddress(t *testing.T) {
	a := usualAccount(t)
	a.fake.Edit(func(account *fakeec2.Account) { account.Cluster.ServiceCIDR = "fd00:1::/108" })
	template := a.launchOne(specOf(pool(t, "amiSelectorTerms: [{alias: al2@latest}]\nipPrefixCount: 1"))).Template
	for path, want := range map[string]string{"Ipv6AddressCount": "1", "PrimaryIpv6": "true", "Ipv6PrefixCount": "1", "Ipv4PrefixCount": ""} {
		require.Equal(t, want, template.Data.Get("NetworkInterface.1."+path), path)
	}
	require.Contains(t, template.UserData, "--service-ipv6-cidr 'fd00:1::/108'")
}

func TestFabricAdaptersAreAttachedWhenAskedFor(t *testing.T) {
	a := usualAccount(t)
	spec := specOf(pool(t, ""), choose(api.OnDemand, "p4d.24xlarge")...)
	require.Len(t, a.launchOne(spec).Template.Data.List("NetworkInterface"), 1)
	spec.Requests = corev1.ResourceList{"vpc.amazonaws.com/efa": resource.MustParse("1")}
	interfaces := a.launchOne(spec).Template.Data.List("NetworkInterface")
	require.Len(t, interfaces, 4)
	require.Equal(t, []string{"efa", "3", "1"}, []string{interfaces[3].Get("InterfaceType"), interfaces[3].Get("NetworkCardIndex"), interfaces[3].Get("DeviceIndex")})

	spec.Pool = pool(t, "networkInterfaces: [{networkCardIndex: 0, deviceIndex: 0, interfaceType: interface}, {networkCardIndex: 1, deviceIndex: 0, interfaceType: efa-only}]")
	require.Equal(t, "efa-only", a.launchOne(spec).Template.Data.Get("NetworkInterface.2.InterfaceType"))
	types := a.types(spec.Pool)
	require.Len(t, types, 3, "those with a second card")
	adapters := types[0].Allocatable["vpc.amazonaws.com/efa"]
	require.EqualValues(t, 1, adapters.Value())
}

func TestClusterPlacementGroupKeepsToOneZone(t *testing.T) {
	a := usualAccount(t)
	a.fake.Edit(func(account *fakeec2.Account) {
		account.PlacementGroups = []fakeec2.PlacementGroup{{ID: "pg-1", Name: "close", Strategy: "cluster"}}
	})
	const class = "placementGroupSelector: {id: pg-1}\n"
	a.launchOne(specOf(pool(t, class+"subnetSelectorTerms: [{id: subnet-00000002}]")))
	for _, instanceType := range a.types(pool(t, class)) {
		require.NotEqual(t, "t3.large", instanceType.Name)
		for _, offering := range instanceType.Offerings {
			require.Equal(t, zoneB, offering.Zone)
		}
	}
}

func TestBadClassesAreRefusedByName(t *testing.T) {
	a := usualAccount(t)
	const primary = "{networkCardIndex: 0, deviceIndex: 0, interfaceType: interface}"
	for class, want := range map[string]string{
		"amiSelectorTerms: [{alias: bottlerocket@latest}]\nkubelet: {podPidsLimit: 9}":                               "Unsupported kubelet.podPidsLimit: only AL2023",
		"amiSelectorTerms: [{alias: windows2022@latest}]\nuserData: <script>dir</script><powershell>ls</powershell>": "InvalidUserData userData: Windows takes one",
		"cpuOptions: {nestedVirtualization: enabled}":                                                                "Unsupported cpuOptions.nestedVirtualization",
		"blockDeviceMappings: [{deviceName: a, ebs: {snapshotID: s, volumeInitializationRate: 100}}]":                "Unsupported blockDeviceMappings[0].ebs.volumeInitializationRate",
		"blockDeviceMappings: [{deviceName: a, ebs: {volumeSize: big}}]":                                             "Invalid spec.blockDeviceMappings[0].ebs.volumeSize",
		"blockDeviceMappings: [{deviceName: a}, {deviceName: a}]":                                                    "Invalid blockDeviceMappings[1].deviceName",
		"subnetSelectorTerms: [{tags: {}}]":                                                                          "Invalid subnetSelectorTerms[0]: needs id or tags",
		"securityGroupSelectorTerms: []":                                                                             "Invalid spec.securityGroupSelectorTerms: needs at least one term",
		"amiFamily: AL2023\namiSelectorTerms: [{owner: amazon}]":                                                     "Invalid spec.amiSelectorTerms[0]",
		"tags: {joiner.dev/launch-id: other}":                                                                        `Invalid tags: the key "joiner.dev/launch-id" is reserved`,
		"instanceProfile: too":                                                                                       "Invalid spec: set either role or instanceProfile",
		"placementGroupSelector: {}":                                                                                 "Invalid spec.placementGroupSelector",
		"networkInterfaces: [" + primary + ", " + primary + "]":                                                      "Invalid spec.networkInterfaces[1]",
		"subnetSelectorTerms: [{id: subnet-9}]":                                                                      "SubnetsNotFound",
		"securityGroupSelectorTerms: [{tags: {a: b}}]":                                                               "SecurityGroupsNotFound",
		"amiSelectorTerms: [{alias: al2023@v19990101}]":                                                              "AMIsNotFound no image is published as al2023@v19990101",
		"placementGroupSelector: {name: none}":                                                                       "PlacementGroupNotFound",
		"role: nobody":                                                                                               `RoleNotFound role: cannot use "nobody"`,
		"userData: " + strings.Repeat("x", 16<<10):                                                                   "InvalidUserData userData: comes to",
		"amiSelectorTerms: [{alias: bottlerocket@latest}]\nuserData: 'echo hello'":                                   "InvalidUserData userData: Bottlerocket takes TOML",
		"kubelet: {clusterDNS: ['1.1.1.1; reboot']}":                                                                 "InvalidUserData kubelet.clusterDNS",
	} {
		refusal := a.refusal(pool(t, class).Class)
		require.Contains(t, refusal.Reason+" "+refusal.Message, want)
	}
}

func TestLegacyTemplateLaunchesWithTheDefaultProfile(t *testing.T) {
	template := &awsv1alpha1.AWSNodeTemplate{Spec: awsv1alpha1.AWSNodeTemplateSpec{
		SubnetSelector: map[string]string{"aws-ids": "subnet-00000003"}, SecurityGroupSelector: map[string]string{fakeec2.DiscoveryTag: "test"},
	}}
	pool := (&api.Pool{Ref: api.Ref{Kind: api.KindProvisioner, Name: "old"}}).WithClass(api.FromAWSNodeTemplate(template))
	require.Contains(t, usualAccount(t).refusal(pool.Class).Message, "--default-instance-profile")

	a := usualAccount(t, func(c *aws.Config) { c.DefaultInstanceProfile = fakeec2.InstanceProfile })
	launched := a.launchOne(specOf(pool))
	require.Equal(t, zoneC, launched.Zone)
	listed, err := a.Machine(t.Context(), launched.ProviderID)
	require.NoError(t, err)
	require.Equal(t, pool.Ref, listed.Pool)

	template.Spec.LaunchTemplate = "mine"
	require.Contains(t, a.refusal(api.FromAWSNodeTemplate(template)).Message, "launchTemplate")
}

func TestClassOutlastsAnOutageButNotALostPermission(t *testing.T) {
	a, spec := usualAccount(t), pool(t, "")
	want := a.status(spec)
	a.clock.Step(time.Minute)
	a.fake.SetFaults(fakeec2.Fault{Code: "Unavailable", Status: 503})
	require.Equal(t, want, a.status(spec))

	a.fake.SetFaults(fakeec2.Fault{Action: "DescribeSubnets", Code: "UnauthorizedOperation", Status: 403})
	require.Contains(t, a.refusal(spec.Class).Message, "not allowed ec2:DescribeSubnets")

	a.fake.SetFaults(fakeec2.Fault{Code: "Unavailable", Status: 503})
	_, err := a.ResolveClass(t.Context(), spec.Class)
	require.EqualError(t, err, "ec2:DescribeSubnets: Unavailable: injected fault")
	_, lasting := errors.AsType[*cloud.ConfigError](err)
	require.False(t, lasting)
}

func TestClusterIsAskedOfEKSUnlessGiven(t *testing.T) {
	wrong := usualAccount(t, func(c *aws.Config) { c.ClusterName = "other" })
	require.Equal(t, "ClusterNotFound", wrong.refusal(pool(t, "").Class).Reason)

	given := usualAccount(t, func(c *aws.Config) {
		c.ClusterEndpoint, c.ClusterCABundle, c.ClusterCIDR, c.KubernetesVersion = "https://own.invalid", "b3du", "10.96.0.0/12", "1.32"
	})
	given.launch("own", 1, specOf(pool(t, "")))
	require.Zero(t, given.fake.Calls()["DescribeCluster"])
	require.Contains(t, given.fake.Machines()[0].JoinError, "https://own.invalid")
}

func TestReleaseRemovesWhatTheClassHad(t *testing.T) {
	a := usualAccount(t)
	a.fake.Edit(func(account *fakeec2.Account) { account.Roles = append(account.Roles, "second") })
	a.launchOne(specOf(pool(t, "")))
	edited := pool(t, "role: second")
	a.launchOne(specOf(edited))
	require.Len(t, a.profiles(), 3, "the first node keeps its role")

	other := pool(t, "")
	other.Class.Name, other.Class.UID = "other", "other-uid"
	kept := a.launchOne(specOf(other)).Template
	for range 2 {
		require.NoError(t, a.ReleaseClass(t.Context(), edited.Class))
	}
	require.Len(t, a.profiles(), 2)
	require.Equal(t, []*fakeec2.Template{kept}, a.fake.Templates())

	a.fake.SetFaults(fakeec2.Fault{Action: "ListInstanceProfiles", Code: "AccessDenied", Status: 403})
	require.NoError(t, a.ReleaseClass(t.Context(), other.Class))
	require.Len(t, a.profiles(), 1)
}
