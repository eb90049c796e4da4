// Package profile keeps an IAM instance profile for each node class that names a role.
package profile

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/iam"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/aws/machine"
	"joiner.dev/joiner/cloud/aws/memo"
)

// Manager creates and deletes profiles.
type Manager struct {
	api             *iam.IAM
	cluster, region string
	ensured         *memo.Cache[struct{}]
}

// NewManager returns a manager that checks each profile once in 15 minutes.
func NewManager(api *iam.IAM, cluster, region string, clock clock.PassiveClock) *Manager {
	return &Manager{api, cluster, region, memo.New[struct{}](clock, 15*time.Minute)}
}

// Name depends on the role, so that an edit leaves running nodes with the role that they had.
func (m *Manager) Name(class *api.NodeClass) string {
	return m.cluster + "_" + memo.Key([]string{m.region, class.Name, string(class.UID), class.Spec.Role})
}

// iamPath is where Karpenter keeps a class's profiles too, so either cleans up after the other.
func (m *Manager) iamPath(class *api.NodeClass) string {
	return path.Join("/karpenter", m.region, m.cluster, string(class.UID)) + "/"
}

// Ensure makes the class's profile exist and hold its role.
func (m *Manager) Ensure(ctx context.Context, class *api.NodeClass) error {
	_, err := m.ensured.Get(ctx, m.Name(class), func() (struct{}, error) { return struct{}{}, m.ensure(ctx, class) })
	return err
}

// Forget makes Ensure look again.
func (m *Manager) Forget() { m.ensured.Forget() }

func (m *Manager) ensure(ctx context.Context, class *api.NodeClass) error {
	name, role := m.Name(class), path.Base(class.Spec.Role)
	profile, err := m.get(ctx, name)
	switch {
	case err != nil:
		return err
	case profile == nil:
		err = m.create(ctx, name, class)
	case len(profile.Roles) > 0 && aws.StringValue(profile.Roles[0].RoleName) == role:
		return nil
	default:
		err = m.removeRoles(ctx, profile)
	}
	if err != nil {
		return err
	}
	_, err = m.api.AddRoleToInstanceProfileWithContext(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: &name, RoleName: &role})
	if gone(err) {
		return &cloud.ConfigError{Reason: "RoleNotFound", Message: fmt.Sprintf("role: cannot use %q: %s", role, client.Message(err))}
	}
	return client.Wrap("iam:AddRoleToInstanceProfile", err)
}

func (m *Manager) get(ctx context.Context, name string) (*iam.InstanceProfile, error) {
	found, err := m.api.GetInstanceProfileWithContext(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &name})
	if err != nil {
		return nil, unlessGone("iam:GetInstanceProfile", err)
	}
	return found.InstanceProfile, nil
}

func (m *Manager) create(ctx context.Context, name string, class *api.NodeClass) error {
	input := &iam.CreateInstanceProfileInput{InstanceProfileName: &name, Path: new(m.iamPath(class))}
	tags := machine.ClassTags(m.cluster, class)
	tags[corev1.LabelTopologyRegion] = m.region
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		input.Tags = append(input.Tags, &iam.Tag{Key: new(key), Value: new(tags[key])})
	}
	_, err := m.api.CreateInstanceProfileWithContext(ctx, input)
	if client.Code(err) == iam.ErrCodeEntityAlreadyExistsException {
		return nil
	}
	return client.Wrap("iam:CreateInstanceProfile", err)
}

func (m *Manager) removeRoles(ctx context.Context, profile *iam.InstanceProfile) error {
	for _, role := range profile.Roles {
		_, err := m.api.RemoveRoleFromInstanceProfileWithContext(ctx,
			&iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: profile.InstanceProfileName, RoleName: role.RoleName})
		if err := unlessGone("iam:RemoveRoleFromInstanceProfile", err); err != nil {
			return err
		}
	}
	return nil
}

// Release deletes the profiles made for a class, under its present role or an earlier one.
func (m *Manager) Release(ctx context.Context, class *api.NodeClass) error {
	m.ensured.Forget(m.Name(class))
	profiles, err := m.owned(ctx, class)
	if err != nil {
		return err
	}
	for _, profile := range profiles {
		if err := m.removeRoles(ctx, profile); err != nil {
			return err
		}
		_, err := m.api.DeleteInstanceProfileWithContext(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: profile.InstanceProfileName})
		if err := unlessGone("iam:DeleteInstanceProfile", err); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) owned(ctx context.Context, class *api.NodeClass) ([]*iam.InstanceProfile, error) {
	var profiles []*iam.InstanceProfile
	iamPath := m.iamPath(class)
	err := m.api.ListInstanceProfilesPagesWithContext(ctx, &iam.ListInstanceProfilesInput{PathPrefix: &iamPath},
		func(page *iam.ListInstanceProfilesOutput, _ bool) bool {
			for _, profile := range page.InstanceProfiles {
				if aws.StringValue(profile.Path) == iamPath {
					profiles = append(profiles, profile)
				}
			}
			return true
		})
	if !client.Denied(err) {
		return profiles, client.Wrap("iam:ListInstanceProfiles", err)
	}
	// Karpenter's older policies allow no listing. The present profile is still known by name.
	profile, err := m.get(ctx, m.Name(class))
	if profile == nil {
		return nil, err
	}
	return []*iam.InstanceProfile{profile}, nil
}

// Unknown reports whether a message of EC2's says that it does not know a launch's profile.
func Unknown(message string) bool { return strings.Contains(message, "Invalid IAM Instance Profile") }

func gone(err error) bool { return client.Code(err) == iam.ErrCodeNoSuchEntityException }

func unlessGone(action string, err error) error {
	if gone(err) {
		return nil
	}
	return client.Wrap(action, err)
}
