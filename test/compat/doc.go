// Package compat holds samples of what released versions have stored in clusters. A sample is never
// edited: a change that needs that would strand the clusters that have it.
package compat
