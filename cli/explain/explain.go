// Package explain is "joiner explain", which says why a pod waits or why a node is there.
package explain

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/cli/source"
	"joiner.dev/joiner/controller/state"
)

const help = `Usage:
  joiner explain pod NAMESPACE/NAME [flags]
  joiner explain node NAME [flags]
  joiner explain nodes [flags]
  joiner explain pool NAME [flags]
  joiner explain request|podgroup|buffer NAMESPACE/NAME [flags]

For a pod: where it is going, or what keeps each pool from launching a node for it and what to change, or why it was evicted. For a node or a NodeClaim: why it was bought, its price and use, and why it stays, or why it went. For a pool: how far a rollout has come, and what holds it. For a ProvisioningRequest, a PodGroup or a CapacityBuffer: what it waits for.

It reads the usual cluster, decides with the flags of the daemon that runs there, and writes nothing. With -f alone it needs no cluster.

Examples:
  joiner explain pod shop/cart-6b7f9-x2x4z
  joiner explain pod shop/cart-6b7f9-x2x4z --live -f edited-pool.yaml
  joiner explain pod web-0 -f examples/nodepool.yaml -f examples/web.yaml
  joiner explain node ip-10-0-1-17.ec2.internal
  joiner explain pool default -o json
`

// document is an answer as JSON.
type document struct {
	Summary string     `json:"summary"`
	Details []detail   `json:"details,omitempty"`
	Nodes   []keptNode `json:"nodes,omitempty"`
	Notes   []string   `json:"notes"`
}

type detail struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// answer is an explanation as it is being written.
type answer struct {
	*source.Source
	preview *state.Preview
	streams cli.Streams
	style   text.Style
	// kind is what was asked about, as it was spelled.
	kind     string
	text     strings.Builder
	document document
	now      time.Time
}

// explainer writes the answer about one object.
type explainer func(a *answer, ctx context.Context, name string) error

// subject is a kind of object that can be explained.
type subject struct {
	// spellings are those that kubectl takes, bar plurals.
	spellings  []string
	namespaced bool
	explain    explainer
}

var subjects = []subject{
	{[]string{"pod", "po"}, true, (*answer).pod},
	{[]string{"node", "no", "nodeclaim"}, false, (*answer).node},
	{[]string{"pool", "nodepool", "provisioner"}, false, (*answer).pool},
	{[]string{"provisioningrequest", "provreq", "request"}, true, group(api.KindProvisioningRequest)},
	{[]string{"podgroup"}, true, group(api.KindPodGroup)},
	{[]string{"capacitybuffer", "cb", "buffer"}, true, group(api.KindCapacityBuffer)},
}

func subjectNamed(kind string) int {
	kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
	return slices.IndexFunc(subjects, func(s subject) bool { return slices.Contains(s.spellings, strings.TrimSuffix(kind, "s")) })
}

// subjectOf takes a kind as kubectl spells it, and a name, as two arguments or joined by a slash. The name of an
// object in a namespace comes back with that.
func subjectOf(arguments []string, flags *source.Flags) (explain explainer, name string, err error) {
	kind, name, _ := strings.Cut(strings.Join(arguments, "/"), "/")
	i := subjectNamed(kind)
	// "kubectl get -o name" puts the kind before the name once more.
	if again, rest, found := strings.Cut(name, "/"); found && subjectNamed(again) == i {
		name = rest
	}
	switch {
	case i < 0 || name == "" && i != subjectNamed("nodes"):
		return nil, "", cli.Usagef("name what to explain, as in: joiner explain pod NAMESPACE/NAME; see joiner explain --help")
	case !subjects[i].namespaced:
	case !strings.Contains(name, "/"):
		name = flags.DefaultNamespace() + "/" + name
	case flags.Namespace != "" && !strings.HasPrefix(name, flags.Namespace+"/"):
		return nil, "", cli.Usagef("%q is not in the namespace %q; give only one of the two namespaces", name, flags.Namespace)
	}
	return subjects[i].explain, name, nil
}

// Run runs "joiner explain".
func Run(ctx context.Context, args []string, streams cli.Streams) error {
	// -n says where the pod is, and a dump around it has many namespaces.
	flags := source.Flags{OtherNamespaces: true, StockOuts: true}
	groups := flags.Groups()
	groups[0].Title = "Input and output"
	format := groups[0].Flags.StringP("output", "o", "text", "`format` of the answer: text or json")
	parsed, err := cli.Command{Name: "joiner explain", Help: help, Groups: groups, Arguments: 2}.Parse(args, streams.Out)
	if err != nil {
		return err
	}
	explain, name, err := subjectOf(parsed.Args(), &flags)
	if err != nil {
		return err
	}
	if *format != "text" && *format != "json" {
		return cli.Usagef("-o: %q is not one of text, json", *format)
	}
	return cli.Interruptible(ctx, func() error {
		src, err := flags.Load(ctx, streams)
		if err != nil {
			return err
		}
		a := &answer{Source: src, streams: streams, style: cli.StyleOf(streams.Out), now: time.Now()}
		a.kind, _, _ = strings.Cut(strings.ToLower(parsed.Arg(0)), "/")
		done := streams.Progress("Planning")
		a.preview = src.Preview()
		err = explain(a, ctx, name)
		if done(); err != nil {
			return err
		}
		if a.document.Notes = slices.Concat(src.Unchecked, []string{"Types and prices are from " + src.Prices + "."}); *format == "json" {
			return report.WriteJSON(streams.Out, a.document)
		}
		a.text.WriteString("\n" + a.style.Paragraph(0, strings.Join(a.document.Notes, " ")))
		_, err = io.WriteString(streams.Out, a.text.String())
		return err
	})
}

func (a *answer) headline(tone text.Tone, line string) {
	a.document.Summary = line
	a.text.WriteString(a.style.Paint(tone, line) + "\n")
}

// item writes a name, and its value in a column beside it.
func (a *answer) item(name, value string) {
	const column = 12
	a.document.Details = append(a.document.Details, detail{name, value})
	a.text.WriteString(fmt.Sprintf("  %-*s ", column-3, name) + a.style.Hanging(column, value))
}

func (a *answer) events(ctx context.Context, object metav1.Object) []corev1.Event {
	events, err := a.Events(ctx, object)
	if err != nil {
		a.streams.Warn([]string{err.Error()})
	}
	return events
}

// notFound says what is missing, and for a cluster where else to look.
func (a *answer) notFound(message, hint string) error {
	if a.Live() {
		hint += "; if it has gone and its events have expired, search Joiner's log for the name"
	}
	return cli.Usagef("%s%s", message, hint)
}

func (a *answer) quote(event corev1.Event) string {
	return fmt.Sprintf("%s ago, %s: %s", duration.HumanDuration(a.now.Sub(event.LastTimestamp.Time)), event.Reason, event.Message)
}
