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
kubectl create -f examples/nodeclass.yaml -f examples/nodepool.yaml
kubectl patch nodepool default --type json --patch \
  '[{"op": "test", "path": "/spec/template/spec/requirements/1/key", "value": "karpenter.sh/capacity-type"},
    {"op": "add", "path": "/spec/template/spec/requirements/1/values/-", "value": "spot"}]'

# Joiner runs outside the cluster, but as its installed service account, which is the one that doctor checks.
awk '/^---$/ { if (keep) printf "%s", text; text = keep = "" } { text = text $0 "\n" }
  /^kind: (ServiceAccount|(Cluster)?Role(Binding)?)$/ { keep = 1 } END { if (keep) printf "%s", text }' deploy/joiner.yaml |
  kubectl create -f - -f hack/cluster.yaml
(umask 077 && cp "$KUBECONFIG" .cluster/joiner.kubeconfig)
kubectl --kubeconfig .cluster/joiner.kubeconfig config set users.admin.act-as system:serviceaccount:kube-system:joiner >/dev/null
hack/control-plane.sh add .cluster bin/joiner --kubeconfig .cluster/joiner.kubeconfig --cloud sim --sim-boot-time 5s \
  --refresh-interval 10s --disable-leader-election \
  --bind-address 127.0.0.1 --metrics-port $((port + 3)) --health-probe-port $((port + 4)) --status-port $((port + 5)) "$@"
curl --silent --fail --noproxy '*' --retry 30 --retry-delay 1 --retry-all-errors --output /dev/null "http://127.0.0.1:$((port + 4))/readyz" ||
  { tail .cluster/joiner.log >&2 && false; }

cat <<MESSAGE

Joiner is running. Its log is .cluster/joiner.log, and its status page http://127.0.0.1:$((port + 5))/.
Try it, and end it with "make cluster-down":

  export KUBECONFIG=$KUBECONFIG PATH=\$PATH:$(dirname "$(type -P kubectl)")
  kubectl create -f examples/web.yaml
  kubectl get nodeclaims --watch
  bin/joiner explain node NAME   # a name from that list
  bin/joiner plan --live
  bin/joiner doctor

Cause a spot interruption, a stock-out of all spot machines, or a new image (docs/try.md has more):

  kubectl annotate node NAME sim.joiner.dev/interrupt=2m
  kubectl -n kube-system patch configmap joiner-sim -p '{"data": {"out-of-stock": "spot"}}'
  kubectl scale deployment web --replicas 30   # a stock-out shows at the next launch
  kubectl -n kube-system patch configmap joiner-sim -p '{"data": {"image": "ami-2"}}'
MESSAGE
