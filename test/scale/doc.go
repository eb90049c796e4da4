// Package scale measures what the daemon itself costs on a large cluster, and over a long time.
package scale
