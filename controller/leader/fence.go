package leader

import (
	"context"
	"net/http"

	"k8s.io/client-go/transport"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

// FenceRequests returns a wrapper for a Kubernetes client that sends a write only if check allows it.
func FenceRequests(check func() error) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper { return fencedTransport{next, check} }
}

type fencedTransport struct {
	next  http.RoundTripper
	check func() error
}

func (t fencedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		if err := t.check(); err != nil {
			if request.Body != nil {
				request.Body.Close()
			}
			return nil, err
		}
	}
	return t.next.RoundTrip(request)
}

// FenceCloud returns a provider that starts, ends and deletes things only if check allows it.
func FenceCloud(provider cloud.Provider, check func() error) cloud.Provider {
	return fencedCloud{provider, check}
}

type fencedCloud struct {
	cloud.Provider
	check func() error
}

func (c fencedCloud) Launch(ctx context.Context, launch api.Launch) (cloud.Outcome, error) {
	if err := c.check(); err != nil {
		return cloud.Outcome{}, err
	}
	return c.Provider.Launch(ctx, launch)
}

func (c fencedCloud) Terminate(ctx context.Context, providerID string) error {
	if err := c.check(); err != nil {
		return err
	}
	return c.Provider.Terminate(ctx, providerID)
}

func (c fencedCloud) ReleaseClass(ctx context.Context, class *api.NodeClass) error {
	if err := c.check(); err != nil {
		return err
	}
	return c.Provider.ReleaseClass(ctx, class)
}
