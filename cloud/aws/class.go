package aws

import (
	"cmp"
	"context"

	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/nodeclass"
	"joiner.dev/joiner/cloud/aws/userdata"
	"joiner.dev/joiner/cloud/sizing"
)

// resolvedClass is what a node class selects, with its cluster and instance profile.
type resolvedClass struct {
	*nodeclass.Resolved
	cluster userdata.Cluster
	profile string
}

// ResolveClass implements cloud.Provider. It creates the instance profile of a class that names a role.
func (p *Provider) ResolveClass(ctx context.Context, class *api.NodeClass) (awsv1.EC2NodeClassStatus, error) {
	s, err := p.resolve(ctx, class)
	if err != nil {
		return awsv1.EC2NodeClassStatus{}, err
	}
	// A trial rendering finds bad user data now, and not at the first launch.
	if _, err := s.userData(userdata.Node{Kubelet: ptr.Deref(class.Spec.Kubelet, awsv1.Kubelet{})}); err != nil {
		return awsv1.EC2NodeClassStatus{}, err
	}
	if p.keepsProfile(class) {
		if err := p.profiles.Ensure(ctx, class); err != nil {
			return awsv1.EC2NodeClassStatus{}, err
		}
		if err := p.checkProfileKnown(ctx, s); err != nil {
			return awsv1.EC2NodeClassStatus{}, err
		}
	}
	status := s.Status()
	status.InstanceProfile = s.profile
	return status, nil
}

// ReleaseClass implements cloud.Provider. The class's nodes must be gone, for they lose their role.
func (p *Provider) ReleaseClass(ctx context.Context, class *api.NodeClass) error {
	if p.config.ReadOnly || class.Kind != api.KindEC2NodeClass {
		return nil
	}
	if err := p.templates.Release(ctx, class.Name); err != nil {
		return err
	}
	// A class with a ready-made profile may be in a network that cannot reach IAM.
	if class.Spec.Role == "" {
		return nil
	}
	return p.profiles.Release(ctx, class)
}

// resolve only reads.
func (p *Provider) resolve(ctx context.Context, class *api.NodeClass) (resolvedClass, error) {
	if class == nil {
		return resolvedClass{}, &cloud.ConfigError{Reason: "NodeClassNotFound", Message: "a pool on AWS needs a node class"}
	}
	if err := nodeclass.Validate(class); err != nil {
		return resolvedClass{}, err
	}
	profile := cmp.Or(class.Spec.InstanceProfile, p.config.DefaultInstanceProfile)
	if class.Spec.Role != "" {
		profile = p.profiles.Name(class)
	}
	// Nothing is launched in read-only mode, so the daemon's default need not be known there.
	if profile == "" && !p.config.ReadOnly {
		return resolvedClass{}, &cloud.ConfigError{Reason: "Invalid", Message: "instanceProfile: is required, unless --default-instance-profile is set"}
	}
	cluster, err := p.cluster(ctx)
	if err != nil {
		return resolvedClass{}, err
	}
	resolved, err := p.classes.Resolve(ctx, class, cluster.version)
	return resolvedClass{resolved, cluster.Cluster, profile}, err
}

func (p *Provider) keepsProfile(class *api.NodeClass) bool {
	return class.Spec.Role != "" && !class.Deleting && !p.config.ReadOnly
}

// userData completes a node with what the class and the cluster say, and renders it.
func (s resolvedClass) userData(node userdata.Node) ([]byte, error) {
	spec := &s.Class.Spec
	node.Family, node.Cluster, node.RAID0, node.UserData = spec.AMIFamily, s.cluster, sizing.ClassOf(spec).RAID0, spec.UserData
	data, err := userdata.Render(node)
	if err != nil {
		return nil, &cloud.ConfigError{Reason: "InvalidUserData", Message: err.Error()}
	}
	return data, nil
}
