package aws

import "context"

// Upkeep is one round of Run's background work.
func (p *Provider) Upkeep(ctx context.Context) { p.upkeep(ctx) }
