# shellcheck shell=bash
# The cluster as plain processes, with no Docker and no registry. Needs root, cgroup v1 and Debian's packages.
#
# It lives in its own network, mount, PID and cgroup namespaces and has no uplink,
# so nothing in it can reach another host and `down` leaves nothing running.

TOOLS=${CLUSTER_TOOLS:-/var/cache/throwaway-cluster/$K8S_VERSION}
NODE_IP=10.200.0.1 POD_CIDR=10.244.0.0/16 SERVICE_CIDR=10.96.0.0/16
CGROUP=$(basename "$STATE")
export PATH=$TOOLS/bin:$PATH
FEATURE_GATES=
# shellcheck source=e2e/lib/image-volumes.sh
[[ -z ${CLUSTER_IMAGE_VOLUMES:-} ]] || source "$HERE/lib/image-volumes.sh"

# Where the node that this process works on keeps its files.
NODE_STATE=$STATE

# shellcheck source=e2e/lib/native-node2.sh
source "$HERE/lib/native-node2.sh"

# The cluster's PID 1, as the host numbers it; fails when the cluster is not running.
leader() { init_of "$STATE"; }

init_of() {
  local pid
  pid=$(cat "$1/pid" 2>/dev/null) && grep -qaF "$STATE" "/proc/$pid/cmdline" 2>/dev/null && echo "$pid"
}

is_running() { leader >/dev/null; }

nodes() {
  echo node
  if init_of "$STATE/node2" >/dev/null; then echo node2; fi
}

runtime() {
  local folder=$STATE pid
  [[ ${CLUSTER_NODE:-} != node2 ]] || folder=$STATE/node2
  pid=$(init_of "$folder") || die "${CLUSTER_NODE:-the cluster} is not running"
  nsenter -t "$pid" -m -n -p ctr -n k8s.io "$@"
}

install() {
  local packages=(containerd runc containernetworking-plugins etcd-server busybox-static catatonit iptables conntrack iproute2 jq)
  if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
  fi
  [[ -z ${CLUSTER_IMAGE_VOLUMES:-} ]] || install_newer_containerd
  [[ ! -x $TOOLS/bin/kubelet ]] || return 0
  has micromamba || die "install micromamba, which fetches Kubernetes from conda-forge; or Docker, kind, kubectl and helm"
  micromamba create -q -y -p "$TOOLS" -c conda-forge \
    "kubernetes-server=$K8S_VERSION" "kubernetes-client=$K8S_VERSION" kubernetes-helm coredns
}

# Our child of the caller's cgroup in each hierarchy, so the cluster stays within the caller's limits.
own_cgroups() {
  local controllers path root
  while IFS=: read -r _ controllers path; do
    root=/sys/fs/cgroup/${controllers#name=}
    [[ -z $controllers && -d /sys/fs/cgroup/unified ]] && root=/sys/fs/cgroup/unified
    [[ -d $root ]] && echo "${root%/}${path%/}/$CGROUP"
  done </proc/self/cgroup
}

join_cgroups() {
  local dir file
  while read -r dir; do
    mkdir -p "$dir"
    for file in cpuset.cpus cpuset.mems; do
      [[ -f $dir/tasks && -f $dir/$file ]] && cat "$dir/../$file" >"$dir/$file"
    done
    echo $$ >"$dir/cgroup.procs"
  done
}

# Runs on the host: join our cgroups, then become the parent of the cluster's PID 1.
enter() {
  own_cgroups >"$STATE/cgroups"
  join_cgroups <"$STATE/cgroups"
  exec unshare --net --mount --uts --ipc --cgroup --pid --fork --kill-child "$SELF" boot "$STATE" "$@"
}

isolate() {
  local dir setting controllers
  read -r pid _ </proc/self/stat && echo "$pid" >"$NODE_STATE/pid"
  mount --make-rprivate /
  mount -t proc proc /proc
  umount -R /sys
  mount -t sysfs sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    [[ -n $controllers ]] || continue
    mkdir "/sys/fs/cgroup/${controllers#name=}"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
  done </proc/self/cgroup
  for dir in /run /var/lib/kubelet /var/lib/containerd /var/lib/cni /var/log; do
    mkdir -p "$dir" "$NODE_STATE/root$dir"
    mount --bind "$NODE_STATE/root$dir" "$dir"
  done
  # The kubelet insists on these machine-wide settings: show it copies and leave the host's alone.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    echo "${setting#*=}" >"$NODE_STATE/root/${setting//[\/=]/_}"
    mount --bind "$NODE_STATE/root/${setting//[\/=]/_}" "/proc/sys/${setting%=*}"
  done
  mount --make-rshared /
  ip link set lo up
  sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
}

# A bridge, so that node2 can be plugged into it.
add_uplink() {
  ip link add uplink type bridge
  ip address add "$NODE_IP/24" dev uplink
  ip link set uplink up
  ip route add default dev uplink
}

start() { "$@" >"$NODE_STATE/log/$1.log" 2>&1 & }

# Like start, but starts it again whenever it ends. Its PID, as the cluster numbers it, is kept in a file.
keep() {
  while :; do
    "$@" >>"$STATE/log/$1.log" 2>&1 &
    echo $! >"$STATE/$1.pid"
    wait $! || sleep 1
  done &
}

control_plane() {
  local pki=$STATE/etc/pki config=$STATE/etc/kubeadm.yaml
  cat >"$config" <<YAML
apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $NODE_IP}
nodeRegistration: {name: node, criSocket: "unix:///run/containerd/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
kubernetesVersion: v$K8S_VERSION
certificatesDir: $pki
networking: {serviceSubnet: $SERVICE_CIDR}
YAML
  kubeadm init phase certs all --config "$config"
  kubeadm init phase kubeconfig all --config "$config" --kubeconfig-dir "$STATE/etc"
  mv "$STATE/etc/super-admin.conf" "$KUBECONFIG"
  start etcd --data-dir "$STATE/etcd" --quota-backend-bytes 8000000000
  # shellcheck disable=SC2086  # APISERVER_FLAGS holds several flags
  keep kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$NODE_IP" \
    --service-cluster-ip-range "$SERVICE_CIDR" --authorization-mode Node,RBAC --allow-privileged \
    --client-ca-file "$pki/ca.crt" --tls-cert-file "$pki/apiserver.crt" --tls-private-key-file "$pki/apiserver.key" \
    --kubelet-client-certificate "$pki/apiserver-kubelet-client.crt" \
    --kubelet-client-key "$pki/apiserver-kubelet-client.key" --kubelet-preferred-address-types InternalIP \
    --service-account-issuer https://kubernetes.default.svc --service-account-key-file "$pki/sa.pub" \
    --service-account-signing-key-file "$pki/sa.key" --feature-gates "$FEATURE_GATES" ${APISERVER_FLAGS:-}
  await "the API server" kubectl get --raw /readyz
  kubectl create clusterrolebinding apiserver-to-kubelet --clusterrole system:kubelet-api-admin \
    --user kube-apiserver-kubelet-client
  start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --root-ca-file "$pki/ca.crt" \
    --service-account-private-key-file "$pki/sa.key" --kube-api-qps 200 --kube-api-burst 400
  await "the controller manager" kubectl get serviceaccount default
}

# configure_node POD_CIDR
configure_node() {
  mkdir -p "$NODE_STATE/etc/cni"
  jq -n --arg subnet "$1" '{cniVersion: "0.4.0", name: "pods", plugins: [{type: "bridge", bridge: "cni0",
    isDefaultGateway: true, hairpinMode: true, ipam: {type: "host-local", subnet: $subnet}}]}' >"$NODE_STATE/etc/cni/pods.conflist"
  cat >"$NODE_STATE/etc/containerd.toml" <<TOML
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:test"
restrict_oom_score_adj = true # works without CAP_SYS_RESOURCE
disable_apparmor = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$NODE_STATE/etc/cni" }
TOML
  cat >"$NODE_STATE/etc/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: $STATE/etc/pki/ca.crt}}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
resolvConf: ""
cgroupDriver: cgroupfs
failCgroupV1: false
oomScoreAdj: 0
failSwapOn: false
maxPods: 250
imageGCHighThresholdPercent: 100 # no image can be pulled again
evictionHard: {memory.available: 100Mi}
featureGates: {KubeletInUserNamespace: true, ${FEATURE_GATES/=/: }} # tolerate refused rlimits
YAML
}

node() {
  configure_node "$POD_CIDR"
  cat >"$STATE/etc/Corefile" <<COREFILE
cluster.local {
  bind $NODE_IP
  kubernetes cluster.local {
    kubeconfig $KUBECONFIG kubernetes-admin@kubernetes
  }
}
COREFILE
  kubectl config rename-context "$(kubectl config current-context)" kubernetes-admin@kubernetes
  start containerd --config "$STATE/etc/containerd.toml"
  start kube-scheduler --kubeconfig "$STATE/etc/scheduler.conf" --leader-elect=false
  start kubelet --config "$STATE/etc/kubelet.yaml" --kubeconfig "$STATE/etc/kubelet.conf" --node-ip "$NODE_IP"
  await "the node" kubectl get node node
  start kube-proxy --kubeconfig "$KUBECONFIG" --cluster-cidr "$POD_CIDR" --conntrack-max-per-core 0 --oom-score-adj 0
  start coredns -conf "$STATE/etc/Corefile"
  await "a Ready node" kubectl wait --for condition=Ready node/node --timeout 1s
}

# The cluster's PID 1.
boot() {
  isolate
  hostname node
  add_uplink
  control_plane
  [[ ${2:-} == --no-node ]] || node
  touch "$STATE/ready"
  while :; do sleep 3600 & wait $! || true; done
}

up() {
  if wants_node2 && (($#)); then die "$1 does not go with CLUSTER_NODES=2"; fi
  install
  down
  mkdir -p "$STATE"/{etc,log,root}
  echo native >"$STATE/driver"
  setsid "$SELF" enter "$@" >"$STATE/log/boot.log" 2>&1 </dev/null &
  await "the cluster" test -e "$STATE/ready"
  if wants_node2; then
    mkdir "$STATE/node2"
    start-node2
  fi
  [[ ${1:-} == --no-node ]] || base_images
}

base_images() {
  local root=$STATE/root/busybox applet
  mkdir -p "$root/pause" "$root/busybox"/{bin,etc,tmp}
  chmod 1777 "$root/busybox/tmp"
  cp /usr/bin/catatonit "$root/pause/"
  cp /bin/busybox "$root/busybox/bin/"
  for applet in $(/bin/busybox --list | grep -vx busybox); do ln -s busybox "$root/busybox/bin/$applet"; done
  image localhost/pause:test "$root/pause" /catatonit -P
  image localhost/busybox:test "$root/busybox"
}

image() {
  local name=$1 root=$2 work node
  shift 2
  work=$(mktemp -d)
  tar -C "$root" -cf "$work/layer.tar" .
  jq -n --arg layer "sha256:$(sha256sum <"$work/layer.tar" | cut -d' ' -f1)" --arg arch "$(dpkg --print-architecture)" \
    --arg user "${IMAGE_USER:-}" \
    '{architecture: $arch, os: "linux", rootfs: {type: "layers", diff_ids: [$layer]},
      config: {User: $user, Entrypoint: $ARGS.positional, Env: ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]}}' \
    --args -- "$@" >"$work/config.json"
  jq -n --arg name "$name" '[{Config: "config.json", RepoTags: [$name], Layers: ["layer.tar"]}]' >"$work/manifest.json"
  for node in $(nodes); do
    tar -C "$work" -c config.json manifest.json layer.tar | CLUSTER_NODE=$node runtime images import - >/dev/null
  done
  rm -r "$work"
}

load() {
  local node
  # A pipe can be read only once.
  if has_node2 && [[ ! -f $1 ]]; then die "with two nodes, $1 must be a regular file"; fi
  for node in $(nodes); do CLUSTER_NODE=$node runtime images import - <"$1" >/dev/null; done
}

restart-apiserver() {
  local cluster old
  cluster=$(leader) || die "not running"
  old=$(<"$STATE/kube-apiserver.pid")
  nsenter -t "$cluster" -p bash -c "kill -KILL $old"
  await "a new API server" grep -vx "$old" "$STATE/kube-apiserver.pid"
  await "the API server" "$SELF" run kubectl get --raw /readyz
}

run() {
  local pid
  pid=$(leader) || die "not running"
  exec nsenter -t "$pid" -n "$@"
}

down() {
  local pid dir
  if pid=$(leader); then
    kill -KILL "$pid"
    while [[ -e /proc/$pid ]]; do sleep 0.1; done
  fi
  if [[ -f $STATE/cgroups ]]; then
    while read -r dir; do
      # The parent of PID 1 leaves the cgroup a moment after it.
      [[ ! -d $dir ]] || await "the removal of $dir" find "$dir" -depth -type d -exec rmdir {} +
    done <"$STATE/cgroups"
  fi
  remove_state
}
