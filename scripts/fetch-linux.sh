#!/usr/bin/env bash
# Unpacks the mthca and mlx4 drivers from Debian's kernel source packages, for the tests and the benchmark
# that need it, into target/linux/VERSION: 6.1, 6.12 and the newest that Debian offers. That one gets
# all of its headers too, and target/linux/newest links to it. It installs nothing and needs no root.
set -euo pipefail
cd "$(dirname "$0")/.."

say() { echo "${0##*/}: $*" >&2; }
die() { say "$@" && exit 2; }
need() { for tool; do command -v "$tool" >/dev/null || die "$tool is needed, and is not installed"; done; }

cache=$PWD/target/linux
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# shellcheck source=scripts/vm-fetch.sh
source scripts/vm-fetch.sh

# unpack_source FOLDER VERSION PATH...
unpack_source() {
    local package=linux-source-$2
    local paths=(Makefile drivers/infiniband/hw/mthca drivers/net/ethernet/mellanox/mlx4 "${@:3}")
    (cd "$scratch" && apt-get -c apt/apt.conf -qq download "$package")
    dpkg-deb --fsys-tarfile "$scratch/$package"_*.deb |
        tar -xO "./usr/src/$package.tar.xz" |
        tar -xJ -C "$1" --strip-components=1 "${paths[@]/#/$package/}"
}

need xz flock
mkdir -p "$cache"
prepare_apt
newest=$(apt-cache -c "$scratch/apt/apt.conf" pkgnames linux-source- |
    sed -n 's/^linux-source-\([0-9.]*\)$/\1/p' | sort -V | tail -1)
[[ $newest ]] || die "Debian offers no linux-source package"

fetch "$newest" unpack_source "$newest" include arch/x86/include
for version in 6.1 6.12; do
    fetch "$version" unpack_source "$version" include/linux/mlx4
done
ln -sfn "$newest" "$cache/newest"
