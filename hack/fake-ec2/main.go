// Command fake-ec2 serves a fake AWS account on loopback, whose machines join a cluster.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
)

func main() {
	var options fakeec2.Options
	kubeconfig := flag.String("kubeconfig", "", "the cluster that machines join (default: none)")
	port := flag.Int("port", 0, "the port on 127.0.0.1 (default: a free one)")
	flag.StringVar(&options.ClusterName, "cluster-name", "test", "the name of the EKS cluster")
	flag.DurationVar(&options.Sim.BootTime, "boot-time", time.Second, "from launch to registration")
	flag.DurationVar(&options.Sim.ReadyTime, "ready-time", 0, "from registration to Ready")
	flag.DurationVar(&options.Sim.ReadLag, "read-lag", 0, "how long reads miss a new machine")
	flag.DurationVar(&options.ShutdownTime, "shutdown-time", 0, "how long a machine takes to terminate")
	flag.IntVar(&options.PageSize, "page-size", 1000, "the most items in a page")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "fake-ec2 prints the address for joiner's --aws-endpoint, and serves it.\n\n", fakeec2.Routes, "\n")
		flag.PrintDefaults()
	}
	flag.Parse()
	if err := run(options, *kubeconfig, *port); err != nil {
		fmt.Fprintln(os.Stderr, "fake-ec2:", err)
		os.Exit(1)
	}
}

func run(options fakeec2.Options, kubeconfig string, port int) (err error) {
	options.Sim.Log, options.Sim.Catalog = slog.Default(), catalog.Builtin()
	if kubeconfig != "" {
		if options.Sim.Client, err = connect(kubeconfig); err != nil {
			return err
		}
	}
	fake, err := fakeec2.New(options)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	server, ended := &http.Server{Handler: fake}, make(chan error, 2)
	go func() { ended <- server.Serve(listener) }()
	if kubeconfig != "" {
		go func() { ended <- fake.Fleet.RunKubelets(ctx) }()
	}
	select {
	case <-ctx.Done():
	case err = <-ended:
	}
	return errors.Join(err, server.Close())
}

func connect(kubeconfig string) (kubernetes.Interface, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	// One client stands for all kubelets.
	config.QPS = -1
	return kubernetes.NewForConfig(config)
}
