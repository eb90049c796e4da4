package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sizing"
)

// ownName is that of the pool and the start of the node classes', so that all that a run makes is tagged with it.
const ownName = "joiner-check"

// ownTaint keeps the cluster's pods off the machines.
var ownTaint = corev1.Taint{Key: "joiner.dev/check", Effect: corev1.TaintEffectNoSchedule}

// pool returns one for an image alias, once its class is Ready.
func (c *checker) pool(ctx context.Context, family string) (*api.Pool, error) {
	discovery := map[string]string{"karpenter.sh/discovery": c.aws.ClusterName}
	class := awsv1.EC2NodeClass{Spec: awsv1.EC2NodeClassSpec{
		Role: c.nodeRole, AMISelectorTerms: []awsv1.AMISelectorTerm{{Alias: family + "@latest"}}, Tags: map[string]string{ownTaint.Key: "true"},
		SubnetSelectorTerms: []awsv1.SubnetSelectorTerm{{Tags: discovery}}, SecurityGroupSelectorTerms: []awsv1.SecurityGroupSelectorTerm{{Tags: discovery}},
	}}
	// If this program is killed, its machines at least stop by themselves. Bottlerocket runs no script.
	if lifetime := c.lifetime(); strings.HasPrefix(family, "windows") {
		class.Spec.UserData = fmt.Sprintf("shutdown /s /t %.0f", lifetime.Seconds())
	} else if family != "bottlerocket" {
		class.Spec.UserData = fmt.Sprintf("#!/bin/sh\nshutdown -h +%.0f\n", lifetime.Minutes())
	}
	class.Name, class.UID = ownName+"-"+family, ownName
	pool := (&api.Pool{Ref: api.Ref{Kind: api.KindNodePool, Name: ownName}, Labels: map[string]string{api.LabelNodePool: ownName}}).WithClass(api.FromEC2NodeClass(&class))
	c.classes = append(c.classes, pool.Class)
	return pool, c.await(ctx, func() error { _, err := c.provider.ResolveClass(ctx, pool.Class); return err })
}

// lifetime is the longest that a machine runs: the waits for its listing, its Node and its end.
func (c *checker) lifetime() time.Duration { return 3 * c.patience }

// await repeats a try until it works, gives a *cloud.ConfigError, or has taken too long.
func (c *checker) await(ctx context.Context, try func() error) (last error) {
	err := wait.PollUntilContextTimeout(ctx, c.poll, c.patience, true, func(context.Context) (bool, error) {
		last = try()
		_, definite := errors.AsType[*cloud.ConfigError](last)
		return last == nil || definite, nil
	})
	return cmp.Or(last, err)
}

// prepare drafts the launch of one small machine, and counts so many of them against the cap.
func (c *checker) prepare(ctx context.Context, pool *api.Pool, capacityType string, atWorst int) (api.Launch, []cloud.InstanceType, error) {
	types, err := c.provider.InstanceTypes(ctx, pool)
	if err != nil {
		return api.Launch{}, nil, err
	}
	price := func(t cloud.InstanceType) (most float64) {
		for _, offering := range t.Offerings {
			most = max(most, t.Price(offering, t.Allocatable.Cpu().MilliValue()).Total())
		}
		return most
	}
	types = slices.DeleteFunc(slices.Clone(types), func(t cloud.InstanceType) bool {
		return t.Capacity.Cpu().Value() < 2 || t.Capacity.Memory().Value() < 3<<30 || sizing.Specialised(t.Labels)
	})
	if len(types) == 0 {
		return api.Launch{}, nil, errors.New("no small instance type suits the image")
	}
	slices.SortStableFunc(types, func(a, b cloud.InstanceType) int { return cmp.Compare(price(a), price(b)) })
	types = types[:min(len(types), 5)]
	cost := price(types[len(types)-1]) * c.lifetime().Hours() * float64(atWorst)
	if c.spent+cost > c.maxSpend {
		return api.Launch{}, nil, fmt.Errorf("%w: it could cost %.2f USD, and --max-spend leaves %.2f", errSkipped, cost, c.maxSpend-c.spent)
	}
	c.spent += cost
	spec := cloud.LaunchSpec{Pool: pool, Labels: pool.Labels, Taints: []corev1.Taint{ownTaint}}
	for _, t := range types {
		choice := api.Choice{InstanceType: t.Name, CapacityType: capacityType}
		for _, offering := range t.Offerings {
			if offering.CapacityType == capacityType {
				choice.Zones = append(choice.Zones, offering.Zone)
			}
		}
		spec.Choices = append(spec.Choices, choice)
	}
	request, err := c.provider.Prepare(ctx, spec)
	return api.Launch{ID: strings.ToLower(rand.Text()), Started: time.Now(), Claims: []string{ownName}, Request: request}, types, err
}

// launch returns the one machine of a launch.
func (c *checker) launch(ctx context.Context, launch api.Launch) (cloud.Machine, error) {
	c.lastLaunch = time.Now()
	outcome, err := c.provider.Launch(ctx, launch)
	switch {
	case err != nil:
		return cloud.Machine{}, err
	case len(outcome.Machines) == 0:
		return cloud.Machine{}, errors.New(outcome.Failures[0].Message)
	}
	return outcome.Machines[0], nil
}

// ownMachines lists those of this run, and of any earlier one that was killed.
func (c *checker) ownMachines(ctx context.Context) ([]cloud.Machine, error) {
	machines, err := c.provider.Machines(ctx)
	return slices.DeleteFunc(machines, func(m cloud.Machine) bool { return m.Pool.Name != ownName }), err
}

// end terminates a machine, and waits until EC2 says that it has ended.
func (c *checker) end(ctx context.Context, providerID string) error {
	return c.await(ctx, func() error {
		if err := c.provider.Terminate(ctx, providerID); err != nil {
			return err
		}
		if _, err := c.provider.Machine(ctx, providerID); !errors.Is(err, cloud.ErrTerminated) {
			return cmp.Or(err, errors.New("the machine still runs"))
		}
		return nil
	})
}

// endAll terminates every machine that is listed.
func (c *checker) endAll(ctx context.Context) error {
	return c.await(ctx, func() error {
		machines, err := c.ownMachines(ctx)
		for _, machine := range machines {
			err = cmp.Or(err, c.provider.Terminate(ctx, machine.ProviderID), fmt.Errorf("%s has not ended", machine.ProviderID))
		}
		return err
	})
}

// cleanUp looks a second time once the read lag is over, since a call without an answer may have launched.
func (c *checker) cleanUp(ctx context.Context) error {
	_ = c.endAll(ctx) // The second look reports what is left.
	time.Sleep(time.Until(c.lastLaunch.Add(c.aws.ReadLag)))
	if err := c.endAll(ctx); err != nil {
		return fmt.Errorf("terminate the instances with the tag %s yourself: %w", ownTaint.Key, err)
	}
	var failures []error
	for _, class := range c.classes {
		failures = append(failures, c.await(ctx, func() error { return c.provider.ReleaseClass(ctx, class) }))
	}
	return errors.Join(failures...)
}
