package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sizing"
)

// Provider is a Fleet behind the cloud.Provider interface. It can serve one controller after another.
type Provider struct {
	*Fleet
	store     *store
	intercept atomic.Pointer[func(Call) Fault]
}

var _ cloud.Provider = (*Provider)(nil)

// New returns a provider. It reads its ConfigMap at the first call that needs it.
func New(options Options) *Provider {
	fleet := NewFleet(options)
	return &Provider{Fleet: fleet, store: newStore(fleet)}
}

// Traits implements cloud.Provider.
func (p *Provider) Traits() cloud.Traits {
	return cloud.Traits{Scheme: p.options.Scheme, ReadLag: p.options.ReadLag}
}

const retryDelay = 2 * time.Second

// Run passes on notices. It does not run the kubelets.
func (p *Provider) Run(ctx context.Context, handle func(context.Context, cloud.Notice) error) error {
	if guesses := p.options.Catalog.Guesses.String(); guesses != "" {
		p.options.Log.Info("the simulated cloud has " + guesses)
	}
	for {
		var retry <-chan time.Time
		for _, notice := range p.takeNotices() {
			if ctx.Err() != nil || handle(ctx, notice) != nil {
				p.queueNotice(notice)
				retry = p.options.Clock.After(retryDelay)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-p.noticed:
		case <-retry:
		}
	}
}

// RunKubelets loads the stored machines and runs the fleet's kubelets until ctx ends. Of several
// replicas, only the leader should call it.
func (p *Provider) RunKubelets(ctx context.Context) error {
	for err := p.store.reload(ctx); err != nil; err = p.store.reload(ctx) {
		p.options.Log.Warn("the simulated machines cannot be read", "error", err)
		select {
		case <-ctx.Done():
			return nil
		case <-p.options.Clock.After(retryDelay):
		}
	}
	return p.Fleet.RunKubelets(ctx)
}

// ResolveClass selects the user's image, if there is one, and refuses only what no account could launch.
func (p *Provider) ResolveClass(ctx context.Context, class *api.NodeClass) (status awsv1.EC2NodeClassStatus, err error) {
	if err := sizing.Validate(&class.Spec); err != nil {
		return status, err
	}
	controls, err := p.readControls(ctx)
	if controls.image != "" {
		status.AMIs = []awsv1.AMI{{ID: controls.image, Requirements: []corev1.NodeSelectorRequirement{}}}
	}
	return status, err
}

// ReleaseClass has nothing to remove.
func (p *Provider) ReleaseClass(context.Context, *api.NodeClass) error { return nil }

// InstanceTypes implements cloud.Provider.
func (p *Provider) InstanceTypes(ctx context.Context, pool *api.Pool) ([]cloud.InstanceType, error) {
	return call(ctx, p, CallInstanceTypes, func() ([]cloud.InstanceType, error) {
		return p.options.Catalog.InstanceTypes(pool), nil
	})
}

// Commitments implements cloud.Provider.
func (p *Provider) Commitments(context.Context) ([]cloud.Commitment, bool) {
	return p.options.Catalog.Prepaid(), true
}

// Prepare implements cloud.Provider.
func (p *Provider) Prepare(ctx context.Context, spec cloud.LaunchSpec) (json.RawMessage, error) {
	return call(ctx, p, CallPrepare, func() (json.RawMessage, error) {
		settings := sizing.SettingsOf(spec.Pool)
		return json.Marshal(Request{spec.Pool.Ref, spec.Choices, spec.Labels, spec.Taints, settings.Kubelet, settings.Class, spec.Overlaid})
	})
}

// Launch implements cloud.Provider.
func (p *Provider) Launch(ctx context.Context, launch api.Launch) (cloud.Outcome, error) {
	return call(ctx, p, CallLaunch, func() (cloud.Outcome, error) {
		var request Request
		if err := json.Unmarshal(launch.Request, &request); err != nil {
			return cloud.Outcome{Failures: []cloud.Failure{{Kind: cloud.Refused, Message: "unreadable request: " + err.Error()}}}, nil
		}
		if err := p.store.load(ctx); err != nil {
			return cloud.Outcome{}, err
		}
		controls, err := p.readControls(ctx)
		if err != nil {
			return cloud.Outcome{}, err
		}
		p.setControls(controls)
		instances, failures := p.Start(launch.ID, len(launch.Claims), request)
		outcome := cloud.Outcome{Failures: failures}
		for _, instance := range instances {
			outcome.Machines = append(outcome.Machines, instance.Machine)
		}
		return outcome, p.store.save(ctx)
	})
}

// Machines implements cloud.Provider.
func (p *Provider) Machines(ctx context.Context) ([]cloud.Machine, error) {
	return call(ctx, p, CallMachines, func() (machines []cloud.Machine, err error) {
		if err := p.store.sync(ctx); err != nil {
			return nil, err
		}
		for _, instance := range p.Instances() {
			if p.visible(instance) {
				machines = append(machines, instance.Machine)
			}
		}
		return machines, nil
	})
}

// Machine implements cloud.Provider.
func (p *Provider) Machine(ctx context.Context, providerID string) (cloud.Machine, error) {
	return call(ctx, p, CallMachine, func() (cloud.Machine, error) {
		instance, err := p.find(ctx, providerID)
		if err == nil && !instance.Live(p.options.Clock.Now()) {
			err = cloud.ErrTerminated
		}
		return instance.Machine, err
	})
}

// Terminate implements cloud.Provider.
func (p *Provider) Terminate(ctx context.Context, providerID string) error {
	_, err := call(ctx, p, CallTerminate, func() (bool, error) {
		if _, err := p.find(ctx, providerID); err != nil {
			return false, err
		}
		return p.Stop(providerID), p.store.save(ctx)
	})
	return err
}

// find shows only what is stored, or a machine that was reported as ended could be back after a restart.
func (p *Provider) find(ctx context.Context, providerID string) (Instance, error) {
	if err := p.store.sync(ctx); err != nil {
		return Instance{}, err
	}
	instance, ok := p.Instance(providerID)
	if !ok || instance.ProviderID != providerID || !p.visible(instance) {
		return Instance{}, cloud.ErrNotFound
	}
	return instance, nil
}

func (p *Provider) visible(instance Instance) bool {
	return p.options.Clock.Since(instance.LaunchedAt) >= p.options.ReadLag
}

var errLostReply = errors.New("the reply was lost")

// call does the work of one call under the fault that is decided for it.
func call[T any](ctx context.Context, p *Provider, name Call, work func() (T, error)) (none T, err error) {
	var fault Fault
	if decide := p.intercept.Load(); decide != nil && *decide != nil {
		fault = (*decide)(name)
	}
	if fault.Delay > 0 {
		select {
		case <-ctx.Done():
		case <-p.options.Clock.After(fault.Delay):
		}
	}
	if err := errors.Join(fault.Err, ctx.Err()); err != nil {
		return none, err
	}
	result, err := work()
	if fault.LoseReply {
		err = fmt.Errorf("%s: %w", name, errLostReply)
	}
	if err != nil {
		return none, err
	}
	return result, nil
}
