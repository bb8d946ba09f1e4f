# shellcheck shell=bash
# For CLUSTER_IMAGE_VOLUMES=1 in the native cluster. Image volumes need containerd 2.1, which only Debian's next
# release has. Its package is unpacked rather than installed, and the machine's own apt sources are left alone.

CONTAINERD_SUITE=forky
NEWER_CONTAINERD=${TOOLS%/*}/containerd-$CONTAINERD_SUITE
export PATH=$NEWER_CONTAINERD/usr/bin:$PATH
# shellcheck disable=SC2034  # native.sh uses it
FEATURE_GATES=ImageVolume=true

install_newer_containerd() {
  [[ ! -x $NEWER_CONTAINERD/usr/bin/containerd ]] || return 0
  local work
  work=$(mktemp -d)
  mkdir -p "$work/lists/partial" "$NEWER_CONTAINERD"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian $CONTAINERD_SUITE main" \
    >"$work/sources.list"
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o APT::Sandbox::User=root)
  (cd "$work" && "${apt[@]}" update && "${apt[@]}" download "containerd/$CONTAINERD_SUITE")
  dpkg -x "$work"/containerd_*.deb "$NEWER_CONTAINERD"
  rm -r "$work"
}
