// Package parity tests that "joiner plan" and the daemon buy and remove the same.
package parity
