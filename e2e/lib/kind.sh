# shellcheck shell=bash
# The cluster as kind nodes in Docker. Keep this within bash 3.2, which macOS has.

NAME=$(basename "$STATE")

install() {
  local program
  for program in docker kind kubectl helm; do
    has "$program" || die "install $program"
  done
  "$HERE/../release/need-buildx"
}

container_runs() { [[ $(docker inspect --format '{{.State.Running}}' "$1" 2>/dev/null) == true ]]; }

is_running() { container_runs "$NAME-control-plane"; }

nodes() {
  echo "$NAME-control-plane"
  if container_runs "$NAME-worker"; then echo node2; fi
}

# As kind's --nodes takes them: it knows only the containers' names.
containers() { nodes | sed "s/^node2$/$NAME-worker/" | paste -sd, -; }

runtime() {
  local container=$NAME-control-plane
  [[ ${CLUSTER_NODE:-} != node2 ]] || container=$NAME-worker
  docker exec -i "$container" ctr -n k8s.io "$@"
}

two_nodes() {
  cat <<YAML
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
  - role: worker
    kubeadmConfigPatches:
      - |
        kind: JoinConfiguration
        nodeRegistration: {name: node2}
YAML
}

stop-node2() { if container_runs "$NAME-worker"; then docker kill "$NAME-worker" >/dev/null; fi; }

start-node2() {
  local now
  now=$(date -u +%FT%T)
  docker start "$NAME-worker" >/dev/null
  await_node2 "$now"
}

up() {
  (($# == 0)) || die "$1 needs the native driver"
  install
  down
  mkdir -p "$STATE/etc"
  echo kind >"$STATE/driver"
  local create=(kind create cluster --name "$NAME" --image "kindest/node:v$K8S_VERSION" --kubeconfig "$KUBECONFIG" --wait 2m)
  if wants_node2; then
    mkdir "$STATE/node2"
    two_nodes | "${create[@]}" --config -
    # kind removes this taint only from a single node.
    kubectl taint node "$NAME-control-plane" node-role.kubernetes.io/control-plane-
    start-node2
  else
    "${create[@]}"
  fi
  echo 'FROM busybox:stable' | docker build -q -t localhost/busybox:test - >/dev/null
  kind load docker-image --name "$NAME" localhost/busybox:test
}

image() {
  local name=$1 root=$2 entrypoint='' word
  shift 2
  for word in "$@"; do
    word=${word//\\/\\\\}
    entrypoint="$entrypoint${entrypoint:+,}\"${word//\"/\\\"}\""
  done
  tar -C "$root" -cf - . | docker import --change "ENTRYPOINT [$entrypoint]" --change "USER ${IMAGE_USER:-0}" - "$name" >/dev/null
  kind load docker-image --name "$NAME" --nodes "$(containers)" "$name"
}

load() { kind load image-archive --name "$NAME" --nodes "$(containers)" "$1"; }

restart-apiserver() {
  local old
  old=$(docker exec "$NAME-control-plane" crictl ps --quiet --name kube-apiserver)
  docker exec "$NAME-control-plane" crictl stop --timeout 0 "$old" >/dev/null
  await "the API server" kubectl get --raw /readyz
}

run() {
  [[ -f $KUBECONFIG ]] || die "not running"
  exec "$@"
}

down() {
  [[ ! -f $STATE/driver ]] || kind delete cluster --name "$NAME"
  remove_state
}
