# shellcheck shell=bash
# What the benchmarks share that run a control plane alone, with the operator outside it. They run in the repository's
# root, and set CLUSTER_STATE and OPERATOR.

export CLUSTER_DRIVER=native
# shellcheck disable=SC2034  # the scripts that source this use it
API=http://127.0.0.1:8001

kubectl() { e2e/cluster run kubectl "$@"; }
fetch() { e2e/cluster run curl --silent --fail "$@"; }

# await WHAT COMMAND...: retry for up to half an hour.
await() {
  local deadline=$((SECONDS + 1800))
  until "${@:2}" &>/dev/null; do
    ((SECONDS < deadline)) || { echo "gave up waiting for $1" >&2 && exit 1; }
    sleep 2
  done
}

# total PATTERN: the sum of the series on standard input that match.
total() { awk -v pattern="$1" '$0 ~ pattern { sum += $NF } END { print sum + 0 }'; }
ours() { fetch http://127.0.0.1:8080/metrics | total "^managed_lifecycle_$1"; }
is_leader() { (($(ours leader) == 1)); }
is_at_rest() {
  local before
  before=$(ours reconciles_total) && sleep 12 && (($(ours reconciles_total) == before))
}

# shellcheck disable=SC2034,SC2153  # the scripts that source this set OPERATOR and use $operator
start_operator() {
  e2e/cluster run "$OPERATOR" run --replica bench --address 127.0.0.1 --drain-seconds 0 &>>"$CLUSTER_STATE/log/operator.log" &
  operator=$!
  await "the Lease" is_leader
}

# row WHAT PID
row() {
  awk -v what="$1" '/^VmRSS/ { now = $2 } /^VmHWM/ { peak = $2 }
    END { printf "%-44s %8.1f %9.1f\n", what, now / 1024, peak / 1024 }' "/proc/$2/status"
}

# Static, as in the image.
build_operator() {
  cargo rustc --quiet --locked -p managed-lifecycle --bin lifecycle-operator --release -- -C target-feature=+crt-static
}

start_control_plane() {
  e2e/cluster down
  e2e/cluster up --no-node >/dev/null
  trap 'kill $(jobs -p) 2>/dev/null; e2e/cluster down' EXIT
  e2e/cluster run helm install managed-lifecycle charts/managed-lifecycle -n managed-lifecycle --create-namespace >/dev/null
  e2e/cluster run kubectl proxy &>/dev/null &
}

# The API server can't reach the webhook, and would wait out its timeout for each Pod.
bypass_webhook() {
  kubectl patch mutatingwebhookconfiguration managed-lifecycle --type json --patch \
    '[{"op": "add", "path": "/webhooks/0/objectSelector", "value": {"matchLabels": {"none": "none"}}},
      {"op": "add", "path": "/webhooks/1/objectSelector", "value": {"matchLabels": {"none": "none"}}}]' >/dev/null
}

# fleet PODS REPLICAS [ANNOTATIONS]: Deployments, a hundred to a namespace.
fleet() {
  jq -n --argjson count $(($1 / $2)) --argjson replicas "$2" --argjson annotations "${3:-null}" '
    def container($name): {name: $name, image: "example.com/app:1", env: [range(14) | {name: "SETTING_\(.)", value: ("x" * 32)}]};
    {apiVersion: "v1", kind: "List", items: [
      (range(0; $count; 100) | {apiVersion: "v1", kind: "Namespace", metadata: {name: "team-\(. / 100)"}}),
      (range($count) | {app: "app-\(.)"} as $labels | {
        apiVersion: "apps/v1", kind: "Deployment", metadata: {name: $labels.app, namespace: "team-\(. / 100 | floor)"},
        spec: {replicas: $replicas, selector: {matchLabels: $labels}, template: {metadata: {labels: $labels, $annotations}, spec: {
          containers: [container("proxy"), container("app") + {readinessProbe: {httpGet: {port: 8080}}}]}}}})]}'
}

# There is no kubelet, so this writes the status that one would, with an address from 10.77.0.1 upward.
mark_ready() {
  kubectl get pods --all-namespaces --no-headers | awk '/^team-/ { print $1 "/pods/" $2 }' |
    jq --raw-input --raw-output --arg api "$API" '(now | floor | todate) as $now | input_line_number as $n |
      {status: {phase: "Running", startTime: $now, podIP: "10.77.\($n / 256 | floor).\($n % 256)",
        conditions: [("PodScheduled", "Initialized", "ContainersReady", "Ready") | {type: ., status: "True", lastTransitionTime: $now}],
        containerStatuses: [("app", "proxy") | {name: ., image: "example.com/app:1", imageID: "", restartCount: 0,
          ready: true, started: true, state: {running: {startedAt: $now}}}]}} as $patch |
      if $n > 1 then "next" else empty end, "url = \($api)/api/v1/namespaces/\(.)/status", "request = PATCH", "retry = 5",
      "header = \"Content-Type: application/merge-patch+json\"", "data = \($patch | tojson | tojson)"' |
    fetch --no-progress-meter --parallel --parallel-max 8 --config - >/dev/null
}
