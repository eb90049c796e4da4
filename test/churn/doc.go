// Package churn measures what Joiner's removals cost and save over time. Its tests are slow, and run
// only when asked for; docs/performance.md says how.
package churn
