#!/usr/bin/env bash
# Runs the tests of some packages. TESTFLAGS adds flags to each "go test".
#
#   test.sh all PACKAGE...      every test, and the race detector where goroutines meet
#   test.sh quick PACKAGE...    no control plane, browser, race detector or long run
set -euo pipefail
cd "$(dirname "$0")/.."
mode=$1
shift
packages=$(go list "$@")

# What these test runs in other processes or in one goroutine, so the race detector has nothing to watch.
external='/test/(e2e|differential|crds|install|churn|scale)$'
sequential='/(api|lifecycle|scheduler/pack|cli/(manifest|report|plan|cost|explain)|cloud/(catalog|sizing)|hack/mutate)(/|$)'
# These compute for long and never wait. They run in full without the race detector, and with it except for the long runs.
heavy='/(scheduler|controller|controller/disrupt|controller/evict|test/simulation|test/replay|test/parity)$'
# The long runs are subtests numbered from 10 up, which is all but the first seeds, and tests of many hours or pods.
long='TestTinyPlansCost|TestPlannedPodsAreHardlyEver|TestMovingLoadStaysCheap|TestANodeThatNeverInitialises'
long+='|TestAChangeToAPoolRequeues|TestOnePoolsStuckLaunches|TestARolloutToAnImageThatNeverJoins|TestARolloutTakesLittleLonger'
long+='|TestTheBreakerStopsBuying|TestNodesThatKeepFailingToJoin|TestOverdueNodes|TestPrepaidMachinesStay|TestAStreamOfShortJobs|TestAnOverlayBears'
long+='|TestRandomClustersBuyAndRemoveTheSame|TestTheDaemonDeliversThePromisedSaving'
# go test stops at the first alternative that matches a test's own name, so this one must be the last.
long+='|./^[0-9]{2}'

# The packer shares nothing between goroutines, and watching its arithmetic for races would double the time.
race=(-race -gcflags=./scheduler/pack=-race=false)
# The tests and the control planes make much garbage and keep little.
export GOGC=${GOGC:-400}

only() { grep -E "$1" <<<"$packages" || true; }
except() { grep -Ev "$1" <<<"$packages" || true; }

# compile PACKAGES FLAG... fills the build cache, and links nothing.
compile() { [[ -z $1 ]] || go list -export "${@:2}" $1 >/dev/null; }

# run NICENESS PACKAGES FLAG... leaves "go vet" to "make lint".
run() {
  [[ -z $2 ]] || nice -n "$1" go test -vet=off -timeout 25m "${@:3}" ${TESTFLAGS:-} $2 >&3
}

waiting_tests() {
  local status=0
  run 0 "$(only "$external")" -p 2 -parallel 4 || status=1
  run 0 "$(except "$external|$sequential|$heavy")" -p 2 "${race[@]}" || status=1
  return $status
}

computing_tests() {
  local status=0
  run 19 "$(only "$sequential|$heavy")" || status=1
  run 19 "$(only "$heavy")" "${race[@]}" -skip "$long" || status=1
  return $status
}

exec 3>&1
case $mode in
all)
  # On a cold cache, the two lanes would each compile the same libraries.
  compile "$packages"
  compile "$(except "$external|$sequential")" "${race[@]}"
  # The computing tests take the CPU that the waiting ones leave. Unlike "&", a pipe lets an interrupt end both.
  waiting_tests | computing_tests
  ;;
quick)
  # Unless packages are named, the simulation's first seeds stand in for the controller's scenarios.
  [[ $* != ./... ]] || packages="$(except '/(test|hack)/|/controller(/disrupt|/evict)?$') ./test/simulation"
  run 0 "$packages" -short -skip "$long"
  ;;
*) sed -n '4,5s/^# //p' "$0" >&2 && exit 2 ;;
esac
