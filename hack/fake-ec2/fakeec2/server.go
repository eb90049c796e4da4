// Package fakeec2 answers Joiner's calls to EC2, EKS, IAM and the other services in their wire
// protocols. It does not use the SDK, so it checks what the SDK really sends. Its machines are a
// simulated fleet, and join only if their user data would let them.
package fakeec2

import (
	"cmp"
	"maps"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/catalog/catalogtest"
	"joiner.dev/joiner/cloud/sim"
)

// What the account holds from the start. Its subnets and security group carry DiscoveryTag, with
// the cluster's name as the value.
const (
	Region          = "us-east-1"
	DiscoveryTag    = "karpenter.sh/discovery"
	Role            = "node-role"
	InstanceProfile = "node-profile"
	Queue           = "interruptions"
	AccountID       = "111122223333"
)

// Options describe the account. Each has a default.
type Options struct {
	// Sim describes the machines. Its ReadLag is how long reads miss a new one. Its Catalog must
	// be made from a table, and defaults to the common families.
	Sim sim.Options
	// ClusterName defaults to "test".
	ClusterName string
	// PageSize caps every page, below what the caller asks for.
	PageSize int
	// ShutdownTime is how long a terminated machine shows as shutting down.
	ShutdownTime time.Duration
	// ProfileLag is how long EC2 refuses an instance profile after it got its role.
	ProfileLag time.Duration
	// EmptyRepeats makes a repeated CreateFleet answer with the fleet's ID alone, which AWS does not rule out.
	EmptyRepeats bool
}

// Server is one AWS account in one region.
type Server struct {
	// Fleet holds the machines. Use it for shortages and quirks, and to run the kubelets.
	Fleet *sim.Fleet

	options Options
	clock   clock.WithTicker
	types   []catalog.Entry
	routes  *http.ServeMux
	queue   *queue

	mu        sync.Mutex
	account   Account
	templates []*Template
	machines  []*Machine
	fleets    map[string]fleetRecord
	roleAdded map[string]time.Time
	faults    []Fault
	buckets   map[string]*rate.Limiter
	calls     map[string]int
	throttled int
}

// New returns a server that is ready for an http.Server or httptest.
func New(options Options) (*Server, error) {
	options.ClusterName, options.PageSize = cmp.Or(options.ClusterName, "test"), cmp.Or(options.PageSize, 1000)
	options.Sim.Scheme = "aws"
	options.Sim.Clock = cmp.Or[clock.WithTicker](options.Sim.Clock, clock.RealClock{})
	sold := cmp.Or(options.Sim.Catalog, catalogtest.Common())
	file := catalog.Describe(sold.InstanceTypes(nil))
	// A real node registers without the labels that only Joiner knows.
	for i, t := range file.InstanceTypes {
		file.InstanceTypes[i].Labels = map[string]string{corev1.LabelArchStable: t.Labels[corev1.LabelArchStable]}
	}
	var err error
	if options.Sim.Catalog, err = catalog.New(file); err != nil {
		return nil, err
	}
	s := &Server{
		Fleet: sim.NewFleet(options.Sim), options: options, clock: options.Sim.Clock, types: sold.Entries(), queue: newQueue(options.Sim.Clock),
		account: newAccount(options.ClusterName, file), fleets: map[string]fleetRecord{}, buckets: map[string]*rate.Limiter{}, calls: map[string]int{},
		roleAdded: map[string]time.Time{},
	}
	s.routes = s.controlRoutes()
	s.routes.HandleFunc("POST /{$}", s.serveAction)
	s.routes.HandleFunc("GET /clusters/{name}", s.serveCluster)
	s.routes.HandleFunc("GET /managedresources/{arn}", s.serveManagedResource)
	s.routes.HandleFunc("POST /DescribeSavingsPlans", s.servePaged("DescribeSavingsPlans", "savingsPlans", s.savingsPlans))
	s.routes.HandleFunc("POST /DescribeSavingsPlanRates", s.servePaged("DescribeSavingsPlanRates", "searchResults", s.savingsPlanRates))
	return s, nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.routes.ServeHTTP(w, r) }

// Environment keeps an SDK away from real credentials and from the metadata service.
func Environment() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=fake", "AWS_SECRET_ACCESS_KEY=fake", "AWS_SESSION_TOKEN=", "AWS_REGION=" + Region,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null",
	}
}

// Edit changes the account.
func (s *Server) Edit(change func(*Account)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.account)
}

// Calls counts the requests that have arrived, by action.
func (s *Server) Calls() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.calls)
}

// Throttled counts the requests that found one of EC2's default buckets empty.
func (s *Server) Throttled() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.throttled
}
