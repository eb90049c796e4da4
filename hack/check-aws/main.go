// Command check-aws tries, on a real account, what only AWS can settle. It launches machines, which cost money.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/cloud/aws"
)

const help = `Usage: go run ./hack/check-aws --account ID --cluster-name NAME --node-role ROLE --kubeconfig FILE

Launches and ends a few small machines in an EKS cluster in which no autoscaler runs, and prints which of Joiner's
assumptions held. It uses the subnets and security groups with the tag karpenter.sh/discovery=NAME. Without
--account it calls nothing, and with another account's credentials it only asks whose they are.

`

// settings are the flags.
type settings struct {
	aws               aws.Config
	account, nodeRole string
	// maxSpend is in USD.
	maxSpend float64
	// patience bounds each wait, and poll is the pause within one.
	patience, poll time.Duration
	// nodes is nil without a kubeconfig.
	nodes kubernetes.Interface
}

func main() {
	// An interrupt also ends a "tee" behind this program, which must live to clean up.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	s, err := parse(os.Args[1:], os.Stderr)
	if err == nil {
		err = run(ctx, s, os.Stdout)
	}
	if stop(); err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "check-aws:", err)
		os.Exit(1)
	}
}

func parse(args []string, out io.Writer) (s settings, err error) {
	flags := pflag.NewFlagSet("check-aws", pflag.ContinueOnError)
	flags.SortFlags, flags.Usage = false, func() { fmt.Fprint(out, help, flags.FlagUsages()) }
	flags.StringVar(&s.account, "account", "", "the `ID` of the AWS account in which to spend money")
	flags.StringVar(&s.nodeRole, "node-role", "", "the IAM `role` with which nodes may join")
	kubeconfig := flags.String("kubeconfig", "", "the cluster's `file`; without it, nothing checks that the machines join")
	flags.Float64Var(&s.maxSpend, "max-spend", 2, "launch no machine that could take the run's cost above so many `USD`")
	flags.DurationVar(&s.patience, "patience", 15*time.Minute, "how long each wait may take")
	flags.DurationVar(&s.poll, "poll", 5*time.Second, "the pause between two looks")
	s.aws.AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	if s.account == "" || s.nodeRole == "" {
		return s, errors.New("--account and --node-role are required, as this launches machines; see --help")
	}
	if *kubeconfig != "" {
		config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
		if err != nil {
			return s, err
		}
		s.nodes, err = kubernetes.NewForConfig(config)
		return s, err
	}
	return s, nil
}

func run(ctx context.Context, s settings, out io.Writer) error {
	c := &checker{settings: s, out: out}
	s.aws.Observe = func(_, operation, _ string, _ time.Duration) {
		if operation == "DescribeInstances" {
			c.searches.Add(1)
		}
	}
	var err error
	if c.provider, err = aws.New(s.aws, clock.RealClock{}, slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: slog.LevelWarn}))); err != nil {
		return err
	}
	if account, err := c.provider.Account(ctx); err != nil {
		return err
	} else if account != s.account {
		return fmt.Errorf("the credentials are those of the account %s, not %s", account, s.account)
	}
	c.checkAll(ctx)
	// An interrupt ends the checks, and must not end this.
	c.report("everything that was made is gone", c.cleanUp(context.WithoutCancel(ctx)))
	fmt.Fprintf(out, "\n%d held, %d did not. The machines cost at most %.2f USD.\n", c.held, c.failed, c.spent)
	if c.failed > 0 {
		return errors.New("some assumptions did not hold")
	}
	return cmp.Or(ctx.Err(), expect(c.spent > 0, "nothing was launched; raise --max-spend"))
}
