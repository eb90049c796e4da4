#!/usr/bin/env bash
# Starts a local control plane with bin/joiner and the simulated cloud on it. Arguments go to Joiner.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$(CI=true hack/tools.sh kube)
export KUBECONFIG=$PWD/.cluster/kubeconfig
port=${PORT:-16443}

hack/control-plane.sh up .cluster "$port"
trap 'hack/control-plane.sh down .cluster' ERR
kubectl create -R -f deploy/crds
kubectl wait --for=condition=Established -R -f deploy/crds >/dev/null
kubectl create -f examples/nodepool.yaml
hack/control-plane.sh add .cluster bin/joiner --kubeconfig "$KUBECONFIG" --cloud sim --sim-boot-time 5s --disable-leader-election \
  --bind-address 127.0.0.1 --metrics-port $((port + 3)) --health-probe-port $((port + 4)) --status-port $((port + 5)) "$@"
curl --silent --fail --noproxy '*' --retry 30 --retry-delay 1 --retry-all-errors --output /dev/null "http://127.0.0.1:$((port + 4))/readyz" ||
  { tail .cluster/joiner.log >&2 && false; }

cat <<MESSAGE

Joiner is running. Its log is .cluster/joiner.log, and its status page http://127.0.0.1:$((port + 5))/.
Try it, and end it with "make cluster-down":

  export KUBECONFIG=$KUBECONFIG PATH=\$PATH:$(dirname "$(type -P kubectl)")
  kubectl create -f examples/web.yaml
  kubectl get nodeclaims --watch
  bin/joiner explain node NAME            # a name from that list
  bin/joiner plan --live
  bin/joiner doctor --service-account=""  # here Joiner runs as the kubeconfig's user
  kubectl scale deployment web --replicas 0
MESSAGE
