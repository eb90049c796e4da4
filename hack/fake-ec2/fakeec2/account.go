package fakeec2

import (
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"joiner.dev/joiner/cloud/catalog"
)

// Account is what exists apart from machines and launch templates.
type Account struct {
	Cluster         Cluster
	Subnets         []Subnet
	Groups          []Group
	Images          []Image
	Reservations    []Reservation
	PlacementGroups []PlacementGroup
	// Parameters are SSM's.
	Parameters map[string]string
	Roles      []string
	Profiles   []Profile
	// Untaggable are the kinds of resource that the caller's policy does not let it tag.
	Untaggable []string
	// DownZones fail every description of instances that may touch them.
	DownZones []string

	SavingsPlans      []SavingsPlan
	ReservedInstances []ReservedInstances
	ZonalShifts       []ZonalShift
	// Troubles are what the status checks say, by instance ID.
	Troubles map[string]Trouble
}

// Cluster is what EKS says of the cluster. User data must agree with it.
type Cluster struct {
	Name, Endpoint, CABundle, ServiceCIDR, Version string
}

// Subnet gives one address to each machine.
type Subnet struct {
	ID, Zone, ZoneID string
	Addresses        int
	Tags             map[string]string
}

// Group is a security group.
type Group struct {
	ID, Name string
	Tags     map[string]string
}

// Image is an AMI. Its dates are in RFC 3339, and its Arch is x86_64 or arm64.
type Image struct {
	ID, Name, Owner, Arch, Created, Deprecated string
	Tags                                       map[string]string
}

// Reservation is a capacity reservation for Count machines.
type Reservation struct {
	ID, InstanceType, Zone string
	Count                  int
	Block, Interruptible   bool
	Ends                   time.Time
	Tags                   map[string]string
}

// PlacementGroup has the strategy cluster, spread or partition.
type PlacementGroup struct {
	ID, Name, Strategy string
	Partitions         int
}

// Profile is an IAM instance profile.
type Profile struct {
	Name, Path, Role string
	Tags             map[string]string
}

func newAccount(cluster string, file catalog.File) Account {
	tags := map[string]string{DiscoveryTag: cluster}
	account := Account{
		Cluster:    Cluster{cluster, "https://cluster.invalid", "ZmFrZSBjZXJ0aWZpY2F0ZQ==", "172.20.0.0/16", "1.32"},
		Groups:     []Group{{"sg-00000001", "nodes", tags}},
		Parameters: map[string]string{},
		Troubles:   map[string]Trouble{},
		Roles:      []string{Role},
		Profiles:   []Profile{{Name: InstanceProfile, Path: "/", Role: Role}},
	}
	for i, zone := range file.Zones {
		account.Subnets = append(account.Subnets, Subnet{fmt.Sprintf("subnet-%08d", i+1), zone, file.ZoneIDs[zone], 16000, tags})
	}
	account.Publish("20250101")
	return account
}

// Publish releases Amazon Linux, Bottlerocket and Windows images for the cluster's version, and makes them the latest.
// The release's name is "v" and the date for Amazon Linux, and "1.0." and the date for Bottlerocket.
func (a *Account) Publish(date string) {
	version := a.Cluster.Version
	publish := func(name, arch, folder string, leaves ...string) {
		id := fmt.Sprintf("ami-%017x", crc32.ChecksumIEEE([]byte(name)))
		created := fmt.Sprintf("%s-%s-%sT00:00:00.000Z", date[:4], date[4:6], date[6:])
		a.Images = append(a.Images, Image{ID: id, Name: name, Owner: "amazon", Arch: arch, Created: created})
		for _, leaf := range leaves {
			a.Parameters["/aws/service/"+folder+"/"+leaf+"/image_id"] = id
		}
	}
	optimized := func(stem, arch, folder string) {
		name := stem + "-" + version + "-v" + date
		publish(name, arch, "eks/optimized-ami/"+version+"/"+folder, "recommended", name)
	}
	for _, variant := range []string{"x86_64/standard", "arm64/standard", "x86_64/nvidia", "x86_64/neuron"} {
		arch, kind, _ := strings.Cut(variant, "/")
		optimized("amazon-eks-node-al2023-"+arch+"-"+kind, arch, "amazon-linux-2023/"+variant)
	}
	optimized("amazon-eks-node", "x86_64", "amazon-linux-2")
	optimized("amazon-eks-arm64-node", "arm64", "amazon-linux-2-arm64")
	optimized("amazon-eks-gpu-node", "x86_64", "amazon-linux-2-gpu")
	for _, year := range []string{"2019", "2022", "2025"} {
		name := "Windows_Server-" + year + "-English-Core-EKS_Optimized-" + version
		publish(name+"-"+date, "x86_64", "ami-windows-latest", name)
	}
	for _, arch := range []string{"x86_64", "arm64"} {
		for _, variant := range []string{"aws-k8s-" + version, "aws-k8s-" + version + "-nvidia"} {
			publish("bottlerocket-"+variant+"-"+arch+"-v1.0."+date, arch, "bottlerocket/"+variant+"/"+arch, "latest", "1.0."+date)
		}
	}
}

// find returns a pointer into the slice, or nil.
func find[T any](items []T, matches func(T) bool) *T {
	for i := range items {
		if matches(items[i]) {
			return &items[i]
		}
	}
	return nil
}
