#!/usr/bin/env bash
# Runs etcd, kube-apiserver, kube-controller-manager and kube-scheduler on loopback, from PATH.
# Keys, data, logs and the kubeconfig go into the directory STATE.
#
#   control-plane.sh up STATE [PORT]          start all four on PORT (16443) and the next two ports
#   control-plane.sh add STATE COMMAND...     start one more program, which "down" ends too
#   control-plane.sh down STATE               end them and drop the data
#   control-plane.sh init STATE PORT ETCD_PORT PEER_PORT
#   control-plane.sh run STATE COMPONENT [FLAG...]    one component in the foreground, after "init"
set -euo pipefail
self=$(cd "$(dirname "$0")" && pwd)/$(basename "$0")

usage() { sed -n '5,9s/^# //p' "$self" >&2 && exit 2; }
(($# >= 2)) || usage
verb=$1
mkdir -p "$2"
state=$(cd "$2" && pwd)
shift 2

init() {
  local token
  umask 077
  echo "$1 $2 $3" >"$state/ports"
  token=$(openssl rand -hex 24)
  echo "$token,admin,admin,system:masters" >"$state/users.csv"
  openssl ecparam -name prime256v1 -genkey -noout -out "$state/accounts.key"
  # Left to the API server, the certificate would appear while clients start, and one that read it empty would never trust it.
  openssl ecparam -name prime256v1 -genkey -noout -out "$state/apiserver.key"
  openssl req -new -x509 -days 365 -subj /CN=kube-apiserver -addext subjectAltName=IP:127.0.0.1 \
    -key "$state/apiserver.key" -out "$state/apiserver.crt"
  cat >"$state/kubeconfig" <<CONFIG
apiVersion: v1
kind: Config
clusters:
- name: joiner
  cluster:
    server: https://127.0.0.1:$1
    certificate-authority: "$state/apiserver.crt"
users:
- name: admin
  user:
    token: "$token"
contexts:
- name: joiner
  context: {cluster: joiner, user: admin}
current-context: joiner
CONFIG
}

run() {
  local component=$1 port etcd peer flags
  shift
  read -r port etcd peer <"$state/ports"
  etcd=http://127.0.0.1:$etcd peer=http://127.0.0.1:$peer
  flags=(--kubeconfig="$state/kubeconfig" --secure-port=0 --leader-elect=false --kube-api-qps=1000 --kube-api-burst=2000)
  case $component in
  etcd)
    flags=(--name=only --data-dir="$state/data" --unsafe-no-fsync --initial-cluster="only=$peer"
      --{listen,advertise}-client-urls="$etcd" --{listen,initial-advertise}-peer-urls="$peer") ;;
  kube-apiserver)
    flags=(--etcd-servers="$etcd" --{bind,advertise}-address=127.0.0.1 --secure-port="$port"
      --tls-cert-file="$state/apiserver.crt" --tls-private-key-file="$state/apiserver.key"
      --token-auth-file="$state/users.csv" --authorization-mode=RBAC --allow-privileged
      --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16
      --service-account-{key,signing-key}-file="$state/accounts.key" --service-account-issuer=https://kubernetes.default.svc) ;;
  kube-controller-manager) flags+=(--service-account-private-key-file="$state/accounts.key") ;;
  kube-scheduler) ;;
  *) usage ;;
  esac
  exec "$component" "${flags[@]}" "$@"
}

# start NAME COMMAND... records when the process began too, because a process ID can be given out again.
start() {
  local name=$1
  shift
  nohup "$@" >"$state/$name.log" 2>&1 </dev/null &
  echo "$! $(ps -o lstart= -p $!)" >>"$state/processes"
}

alive() {
  local line
  [[ -f $state/processes ]] || return 0
  while IFS= read -r line; do
    if [[ "${line%% *} $(ps -o lstart= -p "${line%% *}")" == "$line" ]]; then echo "${line%% *}"; fi
  done <"$state/processes"
}

down() {
  local pid deadline=$((SECONDS + 10))
  for pid in $(alive); do kill -KILL "$pid" || true; done
  while [[ -n $(alive) ]] && ((SECONDS < deadline)); do sleep 0.2; done
  rm -rf "$state/processes" "$state/data"
}

await() {
  local deadline=$((SECONDS + 120))
  until kubectl --kubeconfig "$state/kubeconfig" --request-timeout 5s get --raw "$2" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then
      echo "$1 did not start: see the logs in $state" >&2
      down
      exit 1
    fi
    sleep 0.5
  done
}

up() {
  local port=${1:-16443} component
  [[ -z $(alive) ]] || { echo "a control plane is already running from $state" >&2 && exit 1; }
  down
  init "$port" $((port + 1)) $((port + 2))
  for component in etcd kube-apiserver; do start "$component" "$self" run "$state" "$component"; done
  await kube-apiserver /readyz
  for component in kube-controller-manager kube-scheduler; do start "$component" "$self" run "$state" "$component"; done
  await kube-controller-manager /api/v1/namespaces/default/serviceaccounts/default
}

case $verb in
up | down | init | run) "$verb" "$@" ;;
add) start "$(basename "$1")" "$@" ;;
*) usage ;;
esac
