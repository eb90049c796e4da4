#!/usr/bin/env bash
# Regenerates the deep-copy methods and the CRDs from the types in api/, and the references of flags and metrics.
set -euo pipefail
cd "$(dirname "$0")/.."

generator=$(go -C hack/tools tool -n controller-gen)
rm -f deploy/crds/*.yaml deploy/crds/autoscaling/*.yaml
"$generator" object crd:allowDangerousTypes=true paths=./api/... output:crd:dir=deploy/crds
# Another autoscaler may have installed these, so they are not among those that every installation applies.
mkdir -p deploy/crds/autoscaling
mv deploy/crds/autoscaling.x-k8s.io_*.yaml deploy/crds/autoscaling/
go test ./cli/daemon -count=1 -run '^TestReferencesAreCurrent$' -update >/dev/null
