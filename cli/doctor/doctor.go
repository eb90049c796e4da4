// Package doctor is "joiner doctor", which checks a cluster and an AWS account for what Joiner needs.
package doctor

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

const help = `Usage: joiner doctor [flags]

Checks the CRDs, Joiner's Kubernetes permissions, the pools and their node classes, the DaemonSets and, given --cluster-name, the AWS permissions. It changes nothing. Flags can be given as the daemon's variables.

Exit status: 0 no check failed, 1 one did, 2 bad usage.

Examples:
  joiner doctor --cluster-name prod
  kubectl -n kube-system exec deploy/joiner -- /joiner doctor
`

type verdict string

const (
	passed    verdict = "ok"
	failed    verdict = "FAIL"
	warned    verdict = "warn"
	unchecked verdict = "skip"
)

// finding is the result of one check. One that passed has only a subject.
type finding struct {
	verdict               verdict
	subject, problem, fix string
}

type doctor struct {
	kubeconfig         cli.Kubeconfig
	namespace, account string
	aws                aws.Config

	clients informers.Clients
	cluster *informers.Cluster
	// provider is nil without AWS settings.
	provider *aws.Provider
}

// Run runs "joiner doctor".
func Run(ctx context.Context, args []string, streams cli.Streams) error {
	d := &doctor{}
	command := cli.Command{Name: "joiner doctor", Help: help, Environment: true, Groups: []cli.Group{
		cli.NewGroup("Cluster", d.addFlags), cli.NewGroup("AWS", d.aws.AddFlags),
	}}
	if _, err := command.Parse(args, streams.Out); err != nil {
		return err
	}
	if err := d.connect(ctx); err != nil {
		return err
	}
	counts := map[verdict]int{}
	for _, section := range []struct {
		title string
		check func(context.Context) []finding
	}{
		{"CRDs", d.checkCRDs}, {"Kubernetes permissions", d.checkAccess}, {"Cluster", d.checkCluster}, {"AWS", d.checkAWS},
	} {
		done := streams.Progress("Checking: " + section.title)
		findings := section.check(ctx)
		done()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		write(streams.Out, section.title, findings)
		for _, f := range findings {
			counts[f.verdict]++
		}
	}
	fmt.Fprintf(streams.Out, "%d passed, %d failed, %s, %d not checked.\n",
		counts[passed], counts[failed], quantity.Count(counts[warned], "warning"), counts[unchecked])
	if counts[failed] > 0 {
		return fmt.Errorf("%s failed", quantity.Count(counts[failed], "check"))
	}
	return nil
}

func (d *doctor) addFlags(flags *pflag.FlagSet) {
	d.kubeconfig.AddFlags(flags)
	flags.StringVar(&d.namespace, "system-namespace", "kube-system", "`namespace` that Joiner runs in")
	flags.StringVar(&d.account, "service-account", "joiner", "`name` of Joiner's service account; empty to check the kubeconfig's own user")
}

func (d *doctor) connect(ctx context.Context) (err error) {
	quiet := slog.New(slog.DiscardHandler)
	if d.aws.ClusterName != "" {
		d.aws.ReadOnly = true
		if d.provider, err = aws.New(d.aws, clock.RealClock{}, quiet); err != nil {
			return cli.UsageError{Err: err}
		}
	}
	d.cluster = informers.New(clock.RealClock{}, scheduler.DefaultOptions())
	d.clients, err = d.kubeconfig.Connect(ctx)
	return err
}

var tones = map[verdict]text.Tone{passed: text.Good, failed: text.Bad, warned: text.Caution, unchecked: text.Caution}

func write(out io.Writer, title string, findings []finding) {
	const indent = 8
	style := cli.StyleOf(out)
	var page strings.Builder
	page.WriteString(style.Paint(text.Strong, title) + "\n")
	for _, f := range findings {
		line := f.subject
		if f.problem != "" {
			line += ": " + f.problem
		}
		page.WriteString("  " + style.Paint(tones[f.verdict], fmt.Sprintf("%-6s", f.verdict)) + style.Hanging(indent, line))
		if f.fix != "" {
			page.WriteString(style.Paragraph(indent, "Fix: "+f.fix))
		}
	}
	fmt.Fprintln(out, page.String())
}
