package state

import (
	"context"
	"fmt"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Resolved is a pool joined with its node class and its offerings. It never changes.
type Resolved struct {
	Spec     *api.Pool
	Types    []cloud.InstanceType
	Template *lifecycle.Template
	// Commitments are the account's, and so the same for every pool.
	Commitments      []cloud.Commitment
	CommitmentsKnown bool

	source *api.Pool
	class  *api.NodeClass
}

// Resolve asks the cloud what a pool can launch. The class is nil if there is none. What only an
// edit can mend gives a *cloud.ConfigError.
func Resolve(ctx context.Context, provider cloud.Provider, source *api.Pool, class *api.NodeClass) (*Resolved, error) {
	switch {
	case source.Problem != "":
		return nil, &cloud.ConfigError{Reason: "Invalid", Message: source.Problem}
	case class == nil && provider.Traits().NeedsClass && source.ClassRef.Kind == api.KindProvisioner:
		return nil, &cloud.ConfigError{Reason: "NodeClassNotFound", Message: "spec.provider or spec.providerRef is required"}
	case class == nil && provider.Traits().NeedsClass:
		return nil, &cloud.ConfigError{Reason: "NodeClassNotFound", Message: fmt.Sprintf("%s does not exist", source.NodeClass())}
	case class != nil && class.Problem != "":
		return nil, &cloud.ConfigError{Reason: "NodeClassInvalid", Message: fmt.Sprintf("%s: %s", class.Ref, class.Problem)}
	case class != nil && class.Deleting:
		return nil, &cloud.ConfigError{Reason: "NodeClassTerminating", Message: fmt.Sprintf("%s is being deleted", class.Ref)}
	}
	resolved := &Resolved{Spec: source.WithClass(class), source: source, class: class}
	template := &lifecycle.Template{Hash: resolved.Spec.TemplateHash()}
	var err error
	if class != nil {
		if template.Class, err = provider.ResolveClass(ctx, class); err != nil {
			return nil, fmt.Errorf("%s: %w", class.Ref, err)
		}
	}
	if resolved.Types, err = provider.InstanceTypes(ctx, resolved.Spec); err != nil {
		return nil, err
	}
	template.Unsatisfiable = scheduler.Unsatisfiable(scheduler.Pool{Spec: resolved.Spec, InstanceTypes: resolved.Types})
	resolved.Template = template
	resolved.Commitments, resolved.CommitmentsKnown = provider.Commitments(ctx)
	return resolved.withTypes(resolved.Types), nil
}

// Unsatisfiable returns an error if the pool's requirements leave no instance type.
func (r *Resolved) Unsatisfiable() *cloud.ConfigError {
	if r.Template.Unsatisfiable == "" {
		return nil
	}
	return &cloud.ConfigError{Reason: "NoInstanceTypes", Message: r.Template.Unsatisfiable}
}
