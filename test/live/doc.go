// Package live tests plan, explain, doctor and the dry run on a real control plane, whose audit log shows that they only read.
package live
