# shellcheck shell=bash
# The native cluster's second node: a kubelet, containerd and kube-proxy in namespaces of their own, with a veth cable
# to the first node. Its PID namespace and cgroups lie inside the cluster's, so `down` removes it too.

NODE2_IP=10.200.0.2 NODE2_POD_CIDR=10.245.0.0/16

# Runs on the host, and becomes the parent of node2's PID 1.
enter-node2() {
  join_cgroups < <(sed 's|$|/node2|' "$STATE/cgroups")
  exec nsenter -t "$(leader)" -n -p \
    unshare --net --mount --uts --ipc --cgroup --pid --fork --kill-child "$SELF" boot-node2 "$STATE"
}

boot-node2() {
  NODE_STATE=$STATE/node2
  isolate
  hostname node2
  await "node2's cable" ip link show uplink
  ip address add "$NODE2_IP/24" dev uplink
  ip link set uplink up
  # shellcheck disable=SC2153  # native.sh sets it
  ip route add default via "$NODE_IP"
  configure_node "$NODE2_POD_CIDR"
  sed 's/{name: node,/{name: node2,/' "$STATE/etc/kubeadm.yaml" >"$NODE_STATE/etc/kubeadm.yaml"
  kubeadm init phase kubeconfig kubelet --config "$NODE_STATE/etc/kubeadm.yaml" --kubeconfig-dir "$NODE_STATE/etc"
  start containerd --config "$NODE_STATE/etc/containerd.toml"
  await "node2's containerd" ctr version
  start kubelet --config "$NODE_STATE/etc/kubelet.yaml" --kubeconfig "$NODE_STATE/etc/kubelet.conf" --node-ip "$NODE2_IP"
  await "node2" kubectl get node node2
  start kube-proxy --kubeconfig "$KUBECONFIG" --cluster-cidr "$NODE2_POD_CIDR" --conntrack-max-per-core 0 --oom-score-adj 0
  while :; do sleep 3600 & wait $! || true; done
}

start-node2() {
  local cluster now
  cluster=$(leader) || die "not running"
  now=$(date -u +%FT%T)
  if ! init_of "$STATE/node2" >/dev/null; then
    # A real machine loses /run when it restarts.
    rm -rf "$STATE/node2"/{pid,root/run}
    mkdir -p "$STATE/node2"/{etc,log,root}
    setsid "$SELF" enter-node2 >"$STATE/node2/log/boot.log" 2>&1 </dev/null &
    await "node2's namespaces" init_of "$STATE/node2"
    # The address is fixed, so that the first node's ARP cache stays right across a restart.
    nsenter -t "$cluster" -n ip -batch - <<IP
link add node2 type veth peer name uplink address 02:00:00:00:00:02 netns $(init_of "$STATE/node2")
link set node2 master uplink up
route replace $NODE2_POD_CIDR via $NODE2_IP
IP
  fi
  await_node2 "$now"
}

# The cable goes first, so that no peer hears of the connections that end.
stop-node2() {
  local pid
  pid=$(init_of "$STATE/node2") || return 0
  nsenter -t "$(leader)" -n ip link delete node2
  kill -KILL "$pid"
  while [[ -e /proc/$pid ]]; do sleep 0.1; done
}
