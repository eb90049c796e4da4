// Package profile keeps an IAM instance profile for each node class that names a role.
package profile

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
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

// Keeper creates and deletes profiles.
type Keeper struct {
	api             *iam.IAM
	cluster, region string
	ensured         *memo.Cache[struct{}]
}

// NewKeeper returns a keeper that checks each profile once in 15 minutes.
func NewKeeper(api *iam.IAM, cluster, region string, clock clock.PassiveClock) *Keeper {
	return &Keeper{api, cluster, region, memo.New[struct{}](clock, 15*time.Minute)}
}

// Name depends on the role, so that an edit leaves running nodes with the role that they had.
func (k *Keeper) Name(class *api.NodeClass) string {
	return k.cluster + "_" + memo.Key([]string{k.region, class.Name, string(class.UID), class.Spec.Role})
}

// folder is where Karpenter keeps a class's profiles too, so either cleans up after the other.
func (k *Keeper) folder(class *api.NodeClass) string {
	return path.Join("/karpenter", k.region, k.cluster, string(class.UID)) + "/"
}

// Ensure makes the class's profile exist and hold its role.
func (k *Keeper) Ensure(ctx context.Context, class *api.NodeClass) error {
	_, err := k.ensured.Get(ctx, k.Name(class), func() (struct{}, error) { return struct{}{}, k.ensure(ctx, class) })
	return err
}

// Forget makes Ensure look again.
func (k *Keeper) Forget() { k.ensured.Forget() }

func (k *Keeper) ensure(ctx context.Context, class *api.NodeClass) error {
	name, role := k.Name(class), path.Base(class.Spec.Role)
	profile, err := k.get(ctx, name)
	switch {
	case err != nil:
		return err
	case profile == nil:
		err = k.create(ctx, name, class)
	case len(profile.Roles) > 0 && aws.StringValue(profile.Roles[0].RoleName) == role:
		return nil
	default:
		err = k.empty(ctx, profile)
	}
	if err != nil {
		return err
	}
	_, err = k.api.AddRoleToInstanceProfileWithContext(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: &name, RoleName: &role})
	if gone(err) {
		return &cloud.ConfigError{Reason: "RoleNotFound", Message: fmt.Sprintf("role: cannot use %q: %s", role, client.Message(err))}
	}
	return client.Wrap("iam:AddRoleToInstanceProfile", err)
}

func (k *Keeper) get(ctx context.Context, name string) (*iam.InstanceProfile, error) {
	found, err := k.api.GetInstanceProfileWithContext(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &name})
	if err != nil {
		return nil, unlessGone("iam:GetInstanceProfile", err)
	}
	return found.InstanceProfile, nil
}

func (k *Keeper) create(ctx context.Context, name string, class *api.NodeClass) error {
	input := &iam.CreateInstanceProfileInput{InstanceProfileName: &name, Path: new(k.folder(class))}
	tags := machine.ClassTags(k.cluster, class)
	tags[corev1.LabelTopologyRegion] = k.region
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		input.Tags = append(input.Tags, &iam.Tag{Key: new(key), Value: new(tags[key])})
	}
	_, err := k.api.CreateInstanceProfileWithContext(ctx, input)
	if client.Code(err) == iam.ErrCodeEntityAlreadyExistsException {
		return nil
	}
	return client.Wrap("iam:CreateInstanceProfile", err)
}

func (k *Keeper) empty(ctx context.Context, profile *iam.InstanceProfile) error {
	for _, role := range profile.Roles {
		_, err := k.api.RemoveRoleFromInstanceProfileWithContext(ctx,
			&iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: profile.InstanceProfileName, RoleName: role.RoleName})
		if err := unlessGone("iam:RemoveRoleFromInstanceProfile", err); err != nil {
			return err
		}
	}
	return nil
}

// Release deletes the profiles made for a class, under its present role or an earlier one.
func (k *Keeper) Release(ctx context.Context, class *api.NodeClass) error {
	k.ensured.Forget(k.Name(class))
	profiles, err := k.owned(ctx, class)
	if err != nil {
		return err
	}
	for _, profile := range profiles {
		if err := k.empty(ctx, profile); err != nil {
			return err
		}
		_, err := k.api.DeleteInstanceProfileWithContext(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: profile.InstanceProfileName})
		if err := unlessGone("iam:DeleteInstanceProfile", err); err != nil {
			return err
		}
	}
	return nil
}

func (k *Keeper) owned(ctx context.Context, class *api.NodeClass) ([]*iam.InstanceProfile, error) {
	var profiles []*iam.InstanceProfile
	folder := k.folder(class)
	err := k.api.ListInstanceProfilesPagesWithContext(ctx, &iam.ListInstanceProfilesInput{PathPrefix: &folder},
		func(page *iam.ListInstanceProfilesOutput, _ bool) bool {
			for _, profile := range page.InstanceProfiles {
				if aws.StringValue(profile.Path) == folder {
					profiles = append(profiles, profile)
				}
			}
			return true
		})
	if !client.Denied(err) {
		return profiles, client.Wrap("iam:ListInstanceProfiles", err)
	}
	// Karpenter's older policies allow no listing. The present profile is still known by name.
	profile, err := k.get(ctx, k.Name(class))
	if profile == nil {
		return nil, err
	}
	return []*iam.InstanceProfile{profile}, nil
}

func gone(err error) bool { return client.Code(err) == iam.ErrCodeNoSuchEntityException }

func unlessGone(action string, err error) error {
	if gone(err) {
		return nil
	}
	return client.Wrap(action, err)
}
