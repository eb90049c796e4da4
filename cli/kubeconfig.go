package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"joiner.dev/joiner/api/suggest"
	"joiner.dev/joiner/informers"
)

// InstallCRDs is the command that installs Joiner's CRDs.
const InstallCRDs = "joiner crds | kubectl apply --server-side -f -"

// Kubeconfig names a cluster. Either field may be empty, for the usual one.
type Kubeconfig struct{ Path, Context string }

// AddFlags declares --kubeconfig and --kube-context.
func (k *Kubeconfig) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&k.Path, "kubeconfig", "", "kubeconfig `file`; without it KUBECONFIG, the pod's service account, then ~/.kube/config")
	flags.StringVar(&k.Context, "kube-context", "", "`name` of the kubeconfig's context to use, instead of its current one")
}

// Connect returns clients for a command that runs once, after it has seen that the cluster answers.
func (k Kubeconfig) Connect(ctx context.Context) (informers.Clients, error) {
	config, err := k.Load()
	if err != nil {
		return informers.Clients{}, err
	}
	config.UserAgent, config.ContentType, config.QPS, config.Timeout = "joiner-cli", runtime.ContentTypeProtobuf, -1, time.Minute
	config.WarningHandler = rest.NoWarnings{}
	clients, err := informers.NewClients(config)
	if err != nil {
		return clients, Usagef("kubeconfig %s: %w", k.Path, err)
	}
	if err := clients.Kube.CoreV1().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error(); err != nil {
		return clients, fmt.Errorf("cannot read the cluster at %s: %w", config.Host, err)
	}
	return clients, nil
}

// Load finds the cluster: by the path, if there is one, then by KUBECONFIG, then by the pod's
// own service account unless a context is named, then by ~/.kube/config.
func (k Kubeconfig) Load() (*rest.Config, error) {
	rules, source := &clientcmd.ClientConfigLoadingRules{ExplicitPath: k.Path}, k.Path
	if variable := os.Getenv(clientcmd.RecommendedConfigPathEnvVar); k.Path == "" && variable != "" {
		rules.Precedence, source = filepath.SplitList(variable), variable
	} else if k.Path == "" {
		switch config, err := rest.InClusterConfig(); {
		case k.Context != "":
		case err == nil:
			return config, nil
		case !errors.Is(err, rest.ErrNotInCluster):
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
	if k.Context != "" && loaded.Contexts[k.Context] == nil {
		return nil, Usagef("kubeconfig %s: it has no context %q%s", source, k.Context, suggest.Hint(k.Context, slices.Collect(maps.Keys(loaded.Contexts))))
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*loaded, k.Context, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, Usagef("kubeconfig %s: it is missing or has no current-context; name another with --kubeconfig", source)
	}
	if err != nil {
		return nil, Usagef("kubeconfig %s: %w", source, err)
	}
	return config, nil
}
