package aws

import "context"

var ErrReadOnly = errReadOnly

// Upkeep is one round of Run's background work.
func (p *Provider) Upkeep(ctx context.Context) { p.upkeep(ctx) }
