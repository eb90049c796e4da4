package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/lifecycle"
)

var errSkipped = errors.New("not checked")

// checker is one run.
type checker struct {
	settings
	provider *aws.Provider
	out      io.Writer
	// searches counts the calls of DescribeInstances.
	searches atomic.Int64

	held, failed int
	// spent is the most that the machines so far can cost, in USD.
	spent      float64
	lastLaunch time.Time
	classes    []*api.NodeClass
}

// report prints how an assumption came out, and returns whether it held.
func (c *checker) report(assumption string, err error) bool {
	switch {
	case err == nil:
		c.held++
		fmt.Fprintf(c.out, "held     %s\n", assumption)
	case errors.Is(err, errSkipped), errors.Is(err, context.Canceled):
		fmt.Fprintf(c.out, "skipped  %s: %v\n", assumption, err)
	default:
		c.failed++
		fmt.Fprintf(c.out, "FAILED   %s: %v\n", assumption, err)
	}
	return err == nil
}

func (c *checker) checkAll(ctx context.Context) {
	pool, err := c.pool(ctx, "al2023")
	if !c.report("a node class resolves, and EC2 takes its new instance profile", err) {
		return
	}
	c.checkRepeat(ctx, pool)
	c.checkReads(ctx, pool)
	c.checkMachine(ctx, "al2023 on spot", pool, api.Spot)
	c.checkMachine(ctx, "al2023", pool, api.OnDemand)
	for _, family := range []string{"bottlerocket", "al2", "windows2019", "windows2022", "windows2025"} {
		pool, err := c.pool(ctx, family)
		if problem, ok := errors.AsType[*cloud.ConfigError](err); ok && problem.Reason == "AMIsNotFound" && family != "bottlerocket" {
			err = fmt.Errorf("%w: %w", errSkipped, err) // Not every version of Kubernetes has these.
		}
		if c.report(family+": its alias names an image", err) {
			c.checkMachine(ctx, family, pool, api.OnDemand)
		}
	}
	for _, assumption := range []string{
		"capacity blocks, interruptible reservations, placement groups and dedicated tenancy launch as the fake does", "interruption events have the documented form",
	} {
		c.report(assumption, fmt.Errorf("%w: that takes purchases or faults which this program does not make", errSkipped))
	}
}

// checkRepeat comes first, because launching exactly once depends on it.
func (c *checker) checkRepeat(ctx context.Context, pool *api.Pool) {
	const assumption = "a repeated CreateFleet launches nothing more"
	launch, _, err := c.prepare(ctx, pool, api.OnDemand, 2)
	var first cloud.Machine
	if err == nil {
		first, err = c.launch(ctx, launch)
	}
	if err != nil {
		c.report(assumption, err)
		return
	}
	searches := c.searches.Load()
	var second cloud.Machine
	if err = c.await(ctx, func() (err error) { second, err = c.launch(ctx, launch); return err }); err == nil && second.ProviderID != first.ProviderID {
		err = fmt.Errorf("it launched %s after %s", second.ProviderID, first.ProviderID)
	}
	if c.report(assumption, err) && c.searches.Load() == searches {
		c.report("its reply lists the machine of the first call", nil)
	} else if err == nil {
		c.report("its reply lists nothing, and the search by the tag finds the machine", nil)
	}
	c.report("the machines of that launch end", errors.Join(c.end(ctx, first.ProviderID), c.endAll(ctx)))
}

func (c *checker) checkReads(ctx context.Context, pool *api.Pool) {
	for _, finding := range c.provider.Check(ctx, []*api.Pool{pool}) {
		switch finding.Verdict {
		case aws.Failed:
			c.report(finding.Subject+" works", errors.New(finding.Problem))
		case aws.Passed:
			c.report(finding.Subject+" works", nil)
		}
	}
	_, err := c.provider.Machine(ctx, "aws:///unknown/i-0123456789abcdef0")
	c.report("an unknown instance is reported as not found", expect(errors.Is(err, cloud.ErrNotFound), "the answer was: %v", err))
	c.report("on-demand and spot prices can be read", c.readPrices(ctx))
}

func (c *checker) readPrices(ctx context.Context) error {
	reader, err := aws.NewCatalogReader(c.aws, clock.RealClock{}, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	read, err := reader.Read(ctx)
	if err != nil {
		return err
	}
	return expect(read.Guesses.String() == "", "there are only %s", read.Guesses)
}

func expect(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// checkMachine takes one machine through its life.
func (c *checker) checkMachine(ctx context.Context, subject string, pool *api.Pool, capacityType string) {
	launch, types, err := c.prepare(ctx, pool, capacityType, 1)
	var launched cloud.Machine
	if err == nil {
		launched, err = c.launch(ctx, launch)
	}
	if !c.report(subject+": a machine launches", err) {
		return
	}
	c.report(subject+": it is listed within --aws-read-lag, as the reply described it", c.awaitListing(ctx, launched))
	node, err := c.awaitNode(ctx, launched.ProviderID)
	if c.report(subject+": it joins and is Ready, with the labels and taints of its user data", err) {
		planned := types[slices.IndexFunc(types, func(t cloud.InstanceType) bool { return t.Name == launched.InstanceType })]
		c.report(subject+": it has the room that plans count on", hasRoom(node, planned))
	}
	c.report(subject+": it ends", c.end(ctx, launched.ProviderID))
}

func (c *checker) awaitListing(ctx context.Context, launched cloud.Machine) error {
	var listed cloud.Machine
	var missedAfter time.Duration
	err := c.await(ctx, func() error {
		asked := time.Since(c.lastLaunch)
		machines, err := c.ownMachines(ctx)
		i := slices.IndexFunc(machines, func(m cloud.Machine) bool { return m.ProviderID == launched.ProviderID })
		if i >= 0 {
			listed = machines[i]
		} else {
			missedAfter = asked
		}
		return errors.Join(err, expect(i >= 0, "it is not listed"))
	})
	if err != nil {
		return err
	}
	listed.LaunchedAt = launched.LaunchedAt
	return errors.Join(
		expect(missedAfter <= c.aws.ReadLag, "it was still missing after %s", missedAfter),
		expect(fmt.Sprint(listed) == fmt.Sprint(launched), "the listing has %+v, and the reply %+v", listed, launched))
}

func (c *checker) awaitNode(ctx context.Context, providerID string) (node *corev1.Node, err error) {
	if c.nodes == nil {
		return nil, fmt.Errorf("%w: there is no --kubeconfig", errSkipped)
	}
	err = c.await(ctx, func() error {
		nodes, err := c.nodes.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: api.LabelNodePool + "=" + ownName})
		if err != nil {
			return err
		}
		i := slices.IndexFunc(nodes.Items, func(node corev1.Node) bool { return node.Spec.ProviderID == providerID })
		if i < 0 {
			return errors.New("no Node has its provider ID and the pool's label")
		}
		node = &nodes.Items[i]
		return errors.Join(expect(lifecycle.IsReady(node), "%s is not Ready", node.Name), expect(lifecycle.HasTaint(node, ownTaint.Key), "%s lacks its taint", node.Name))
	})
	return node, err
}

func hasRoom(node *corev1.Node, planned cloud.InstanceType) error {
	var shortfalls []error
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods} {
		has, counted := node.Status.Allocatable[name], planned.Allocatable[name]
		shortfalls = append(shortfalls, expect(has.Cmp(counted) >= 0, "%s has %s of %s, and plans count on %s", planned.Name, &has, name, &counted))
	}
	return errors.Join(shortfalls...)
}
