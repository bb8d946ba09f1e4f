# shellcheck shell=bash
# The cluster as a kind node in Docker. Keep this within bash 3.2, which macOS has.

NAME=$(basename "$STATE")

install() {
  local program
  for program in docker kind kubectl helm; do
    has "$program" || die "install $program"
  done
  "$HERE/../release/need-buildx"
}

is_running() { [[ $(docker inspect --format '{{.State.Running}}' "$NAME-control-plane" 2>/dev/null) == true ]]; }

runtime() { docker exec -i "$NAME-control-plane" ctr -n k8s.io "$@"; }

up() {
  (($# == 0)) || die "$1 needs the native driver"
  install
  down
  mkdir -p "$STATE/etc"
  echo kind >"$STATE/driver"
  kind create cluster --name "$NAME" --image "kindest/node:v$K8S_VERSION" --kubeconfig "$KUBECONFIG" --wait 2m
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
  kind load docker-image --name "$NAME" "$name"
}

load() { kind load image-archive --name "$NAME" "$1"; }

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
  rm -rf "$STATE"
}
