package template

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/aws/machine"
	"joiner.dev/joiner/cloud/aws/memo"
)

const (
	namePrefix = "joiner.dev/"
	// idleLifetime is far longer than a stored launch may need its templates.
	idleLifetime = time.Hour
)

// Store keeps one cluster's templates. A name is the hash of the content, so a template never changes.
type Store struct {
	api     *ec2.EC2
	cluster string
	clock   clock.PassiveClock
	created *memo.Cache[struct{}]

	mu sync.Mutex
	// used is when a template was last asked for or, failing that, first listed.
	used map[string]time.Time
}

// NewStore returns a store that knows of no template yet.
func NewStore(api *ec2.EC2, cluster string, clock clock.PassiveClock) *Store {
	return &Store{api: api, cluster: cluster, clock: clock, created: memo.New[struct{}](clock, idleLifetime), used: map[string]time.Time{}}
}

// Input is the call that creates the template.
func (s Spec) Input() *ec2.CreateLaunchTemplateInput {
	input := &ec2.CreateLaunchTemplateInput{LaunchTemplateData: s.data(), TagSpecifications: client.TagEach(s.Tags, ec2.ResourceTypeLaunchTemplate)}
	input.LaunchTemplateName = new(namePrefix + memo.Key(input))
	return input
}

// Ensure returns the name of a template that exists.
func (s *Store) Ensure(ctx context.Context, spec Spec) (string, error) {
	input := spec.Input()
	name := *input.LaunchTemplateName
	s.mu.Lock()
	s.used[name] = s.clock.Now()
	s.mu.Unlock()
	_, err := s.created.Get(ctx, name, func() (struct{}, error) {
		_, err := s.api.CreateLaunchTemplateWithContext(ctx, input)
		switch {
		case client.Code(err) == "InvalidLaunchTemplateName.AlreadyExistsException":
			err = nil
		case client.Rejected(err) && !client.Denied(err):
			// The same content would be refused again, and meanwhile its pods could go to another pool.
			return struct{}{}, &cloud.ConfigError{Reason: "LaunchTemplateRefused", Message: "ec2:CreateLaunchTemplate: " + client.Message(err)}
		}
		return struct{}{}, client.Wrap("ec2:CreateLaunchTemplate", err)
	})
	return name, err
}

// Forget makes Ensure create a template anew.
func (s *Store) Forget(name string) { s.created.Forget(name) }

// Sweep deletes the templates that have been idle for an hour.
func (s *Store) Sweep(ctx context.Context) error {
	names, err := s.List(ctx)
	if err != nil {
		return err
	}
	return s.delete(ctx, s.idle(names))
}

// Release deletes the templates of an EC2NodeClass.
func (s *Store) Release(ctx context.Context, className string) error {
	names, err := s.List(ctx, client.Filter("tag:"+api.LabelEC2NodeClass, className))
	if err != nil {
		return err
	}
	return s.delete(ctx, names)
}

func (s *Store) idle(names []string) (idle []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.clock.Now()
	for _, name := range names {
		if _, known := s.used[name]; !known {
			s.used[name] = now
		}
		if now.Sub(s.used[name]) >= idleLifetime {
			idle = append(idle, name)
		}
	}
	maps.DeleteFunc(s.used, func(_ string, used time.Time) bool { return now.Sub(used) >= idleLifetime })
	return idle
}

// List returns the names of the templates that Joiner made for the cluster.
func (s *Store) List(ctx context.Context, filters ...*ec2.Filter) ([]string, error) {
	input := &ec2.DescribeLaunchTemplatesInput{
		Filters: append(filters, client.Filter("tag:"+machine.TagClusterName, s.cluster)), MaxResults: new(int64(200)),
	}
	var names []string
	err := s.api.DescribeLaunchTemplatesPagesWithContext(ctx, input, func(page *ec2.DescribeLaunchTemplatesOutput, _ bool) bool {
		for _, template := range page.LaunchTemplates {
			if name := aws.StringValue(template.LaunchTemplateName); strings.HasPrefix(name, namePrefix) {
				names = append(names, name)
			}
		}
		return true
	})
	return names, client.Wrap("ec2:DescribeLaunchTemplates", err)
}

func (s *Store) delete(ctx context.Context, names []string) error {
	var failed error
	for _, name := range names {
		_, err := s.api.DeleteLaunchTemplateWithContext(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: &name})
		s.Forget(name)
		if !Missing(client.Code(err)) {
			failed = errors.Join(failed, client.Wrap("ec2:DeleteLaunchTemplate", err))
		}
	}
	return failed
}

// Missing reports whether an error code says that a template does not exist.
func Missing(code string) bool {
	return code == "InvalidLaunchTemplateName.NotFoundException" || code == "InvalidLaunchTemplateId.NotFound"
}
