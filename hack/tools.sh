#!/usr/bin/env bash
# Finds programs on PATH or in .tools/, and installs the missing ones there from conda-forge.
# Prints a PATH that has them. What cannot be had is a warning, and an error under CI=true.
#
#   PATH=$(hack/tools.sh kube moto helm lint)
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

describe() {
  case $1 in
  kube)
    programs=(etcd kube-apiserver kube-controller-manager kube-scheduler kubectl)
    packages=(kubernetes-server=1.34 kubernetes-client=1.34 etcd) use="the tests on a real control plane" ;;
  moto) programs=(moto_server) packages=(moto=5 flask-cors) use="the tests against moto" ;;
  helm) programs=(helm) packages=(kubernetes-helm) use="the tests of the chart" ;;
  lint) programs=(golangci-lint) packages=(golangci-lint=2) use="the linter" ;;
  *) echo "tools.sh: $1 is not one of kube, moto, helm, lint" >&2 && exit 2 ;;
  esac
}

found() {
  local program
  for program in "${programs[@]}"; do
    PATH=$1 type -P "$program" >/dev/null || return 1
  done
}

install() {
  local installer
  for installer in micromamba mamba conda; do
    type -P "$installer" >/dev/null || continue
    echo "Installing ${packages[*]} into $1" >&2
    "$installer" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${packages[@]}" >&2 && return
  done
  return 1
}

for tool in "$@"; do
  describe "$tool"
  prefix=$root/.tools/$tool
  found "$PATH" && continue
  if found "$prefix/bin" || install "$prefix"; then
    # Last, so that the Python and the libraries' programs in there hide nothing of the user's.
    PATH=$PATH:$prefix/bin
    continue
  fi
  cat >&2 <<MESSAGE

*** SKIPPING $use: ${programs[*]} not found.
*** Put them on PATH, or install micromamba, mamba or conda and run this again.

MESSAGE
  [[ ${CI:-} != true ]] || exit 1
done
echo "$PATH"
