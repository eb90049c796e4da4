package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"joiner.dev/joiner/informers"
)

// InstallCRDs is the command that installs Joiner's CRDs.
const InstallCRDs = "joiner crds | kubectl apply --server-side -f -"

// KubeconfigFlag declares --kubeconfig.
func KubeconfigFlag(flags *flag.FlagSet, path *string) {
	flags.StringVar(path, "kubeconfig", "", "kubeconfig `file`; without it KUBECONFIG, the pod's service account, then ~/.kube/config")
}

// Connect returns clients for a command that runs once, after it has seen that the cluster answers.
func Connect(ctx context.Context, kubeconfig string) (informers.Clients, error) {
	config, err := LoadKubeconfig(kubeconfig)
	if err != nil {
		return informers.Clients{}, err
	}
	config.UserAgent, config.ContentType, config.QPS, config.Timeout = "joiner-cli", runtime.ContentTypeProtobuf, -1, time.Minute
	config.WarningHandler = rest.NoWarnings{}
	clients, err := informers.NewClients(config)
	if err != nil {
		return clients, Usagef("kubeconfig %s: %w", kubeconfig, err)
	}
	if err := clients.Kube.CoreV1().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error(); err != nil {
		return clients, fmt.Errorf("cannot read the cluster at %s: %w", config.Host, err)
	}
	return clients, nil
}

// LoadKubeconfig finds the cluster: by the path, if there is one, then by KUBECONFIG, then by the pod's
// own service account, then by ~/.kube/config.
func LoadKubeconfig(path string) (*rest.Config, error) {
	rules, source := &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}, path
	if variable := os.Getenv(clientcmd.RecommendedConfigPathEnvVar); path == "" && variable != "" {
		rules.Precedence, source = filepath.SplitList(variable), variable
	} else if path == "" {
		if config, err := rest.InClusterConfig(); err == nil {
			return config, nil
		} else if !errors.Is(err, rest.ErrNotInCluster) {
			return nil, Usagef("the pod's service account: %w", err)
		}
		home, _ := os.UserHomeDir()
		source = filepath.Join(home, clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName)
		rules.Precedence = []string{source}
	}
	loaded, err := rules.Load()
	if err != nil {
		return nil, Usagef("kubeconfig %s: %w", source, err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*loaded, "", &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, Usagef("kubeconfig %s: it is missing or has no current-context; name another with --kubeconfig", source)
	}
	if err != nil {
		return nil, Usagef("kubeconfig %s: %w", source, err)
	}
	return config, nil
}
