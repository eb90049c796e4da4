package sandbox

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Call is a kind of request.
type Call struct {
	// Verb is get, list, watch, create, update, patch or delete.
	Verb string
	// Resource is such as "pods" or "pods/binding", and empty for the server's version.
	Resource string
}

// Writes reports whether the call asks for a change.
func (c Call) Writes() bool { return c.Verb != "get" && c.Verb != "list" && c.Verb != "watch" }

// Request is one request of a client. A create has its name in the body only.
type Request struct {
	Call
	Namespace, Name string
	Body            []byte
}

// Fault is what happens to one request. The zero value lets it through.
type Fault struct {
	// Delay passes before the request is served, and ReplyDelay after.
	Delay, ReplyDelay time.Duration
	// Err fails the request unserved. One from apimachinery's errors package is sent as the reply, and
	// any other is a failure to connect.
	Err error
	// LoseReply fails the request after it was served.
	LoseReply bool
}

var (
	errCut       = errors.New("the sandbox has cut this client off")
	errLostReply = errors.New("the sandbox lost the reply")
)

// Client is one program's connection to the cluster, with faults of its own.
type Client struct {
	name    string
	cluster *Cluster

	mutex     sync.Mutex
	cut       bool
	intercept func(Request) Fault
	delivered func(resource string, version int64)
	lags      map[string]time.Duration
	counts    map[Call]int
}

// Client returns a new connection. The name is the Author of its changes.
func (c *Cluster) Client(name string) *Client {
	return &Client{name: name, cluster: c, lags: map[string]time.Duration{}, counts: map[Call]int{}}
}

// Config returns the settings for client-go, without a rate limit.
func (c *Client) Config() *rest.Config {
	return &rest.Config{Host: "http://sandbox.invalid", Transport: c, QPS: -1}
}

// Clientset returns a typed client on Config.
func (c *Client) Clientset() kubernetes.Interface { return kubernetes.NewForConfigOrDie(c.Config()) }

func (c *Client) locked(work func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	work()
}

// Intercept has a function decide the fate of each request from now on. It runs in the caller's
// goroutine without any lock, so it may use the cluster. To crash a client at a request, have it call
// Cut and return an Err (before the request) or LoseReply (after it).
func (c *Client) Intercept(decide func(Request) Fault) { c.locked(func() { c.intercept = decide }) }

// Cut ends the client's watches and fails its requests until Restore.
func (c *Client) Cut() {
	c.locked(func() { c.cut = true })
	c.DropWatches()
}

// Restore undoes Cut.
func (c *Client) Restore() { c.locked(func() { c.cut = false }) }

func (c *Client) isCut() (cut bool) {
	c.locked(func() { cut = c.cut })
	return cut
}

// LagWatches makes the client see each change of a resource, such as "pods", that much later. An
// empty name sets the lag of all resources that have none of their own.
func (c *Client) LagWatches(resource string, lag time.Duration) {
	c.locked(func() { c.lags[resource] = lag })
	c.eachWatch((*watchStream).wake)
}

func (c *Client) lag(resource string) time.Duration {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if lag, ok := c.lags[resource]; ok {
		return lag
	}
	return c.lags[""]
}

// OnDelivery has a function called when a watch has told the client of a resource's changes up to a
// version, or begins after them. It runs without any lock.
func (c *Client) OnDelivery(note func(resource string, version int64)) {
	c.locked(func() { c.delivered = note })
}

func (c *Client) deliver(resource string, version int64) {
	var note func(string, int64)
	if c.locked(func() { note = c.delivered }); note != nil && version > 0 {
		note(resource, version)
	}
}

// DropWatches ends the client's watches, with the changes that they have yet to deliver.
func (c *Client) DropWatches() { c.eachWatch((*watchStream).end) }

func (c *Client) eachWatch(do func(*watchStream)) {
	c.cluster.locked(func() {
		for w := range c.cluster.watches {
			if w.client == c {
				do(w)
			}
		}
	})
}

// Counts returns how many requests of each kind the client has made.
func (c *Client) Counts() (counts map[Call]int) {
	c.locked(func() { counts = maps.Clone(c.counts) })
	return counts
}

// RoundTrip serves one request in the caller's goroutine.
func (c *Client) RoundTrip(raw *http.Request) (*http.Response, error) {
	x := &exchange{client: c, http: raw}
	if raw.Body != nil {
		defer raw.Body.Close()
		var err error
		if x.Body, err = io.ReadAll(raw.Body); err != nil {
			return nil, err
		}
	}
	if c.isCut() {
		return nil, errCut
	}
	x.route()
	var decide func(Request) Fault
	c.locked(func() {
		c.counts[x.Call]++
		decide = c.intercept
	})
	var fault Fault
	if decide != nil {
		fault = decide(x.Request)
	}
	return x.under(fault)
}

func (x *exchange) under(fault Fault) (*http.Response, error) {
	if err := pause(x.http.Context(), fault.Delay); err != nil {
		return nil, err
	}
	if _, ok := errors.AsType[*apierrors.StatusError](fault.Err); ok {
		return x.failure(fault.Err), nil
	} else if fault.Err != nil {
		return nil, fault.Err
	}
	response := x.serve()
	err := pause(x.http.Context(), fault.ReplyDelay)
	if err == nil && (fault.LoseReply || x.client.isCut()) {
		err = errLostReply
	}
	if err != nil {
		return nil, errors.Join(err, response.Body.Close())
	}
	return response, nil
}

func pause(ctx context.Context, delay time.Duration) error {
	if delay > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
	}
	return ctx.Err()
}
