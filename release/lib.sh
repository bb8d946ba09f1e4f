# shellcheck shell=bash
# What the scripts that pack a release share. They run in the repository's root, and need GNU tar and coreutils.

export LC_ALL=C
umask 022

die() { echo "release: $*" >&2; exit 1; }

# shellcheck disable=SC2034  # the scripts that source this use it
VERSION=$(release/version)
# The defaults name this machine, so that files made with them never point at a stranger's host.
IMAGE_REPOSITORY=${IMAGE_REPOSITORY:-localhost/managed-lifecycle}
DOWNLOAD_URL=${DOWNLOAD_URL:-http://localhost:8000}
# Every date in the files is the commit's, so that the same input gives the same bytes.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || echo 0)}

# containerd and the kubelet complete a short name in different ways, and would then not find the same image.
[[ $IMAGE_REPOSITORY =~ ^(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+|[a-z0-9.-]+:[0-9]+)(/[a-z0-9]+([._-]+[a-z0-9]+)*)+$ ]] ||
  die "IMAGE_REPOSITORY must be HOST/PATH, in lower case and with no tag, not $IMAGE_REPOSITORY"
[[ ! $IMAGE_REPOSITORY =~ ^docker\.io/[^/]+$ ]] || die "IMAGE_REPOSITORY on docker.io must be docker.io/USER/NAME"
[[ $DOWNLOAD_URL =~ ^https?://[^[:space:]\"\\]+$ ]] || die "DOWNLOAD_URL must be an http or https URL, not $DOWNLOAD_URL"

WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT

sha256() { sha256sum <"$1" | cut -d' ' -f1; }

# archive FOLDER: prints a tar of its files, with nothing in it that depends on the machine or the clock.
archive() {
  find "$1" ! -type d -printf '%P\0' | sort -z |
    tar -C "$1" --format=ustar --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --mtime="@$SOURCE_DATE_EPOCH" \
      --null -T - -cf -
}

# image_digest OUT: the digest by which a registry knows the image, if it is copied with its digests preserved.
image_digest() { tar -xOf "$1/managed-lifecycle-$VERSION.oci.tar" index.json | jq -r '.manifests[0].digest'; }
