// Package crds holds the CRDs and the validation in api to the same cases, on a real API server.
package crds
