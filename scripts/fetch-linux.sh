#!/usr/bin/env bash
# Usage: scripts/fetch-linux.sh [VERSION]...
#
# Unpacks the mthca and mlx4 drivers, the verbs core and checkpatch.pl from Debian's kernel source into
# target/linux/VERSION. It installs nothing and needs no root. By default it takes 6.1, 6.12 and `newest`,
# the newest that Debian offers. That one gets all of its headers too, and target/linux/newest links to it.
# As in apt, 6.12=6.12.117-1 asks for one release.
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

# unpack_source FOLDER VERSION[=RELEASE]: also notes the drivers' checksums, and last the release.
unpack_source() {
    local package=linux-source-${2%=*}
    local paths=(Makefile drivers/infiniband/{core,hw/mthca,hw/mlx4} drivers/net/ethernet/mellanox/mlx4
        scripts/{checkpatch.pl,spelling.txt,const_structs.checkpatch})
    case ${2%=*} in
    6.1 | 6.12) paths+=(include/linux/mlx4) ;;
    *) paths+=(include arch/x86/include) ;;
    esac
    (cd "$scratch" && apt-get -c apt/apt.conf -qq download "linux-source-$2") || die "Debian offers no linux-source-$2"
    dpkg-deb --fsys-tarfile "$scratch/$package"_*.deb |
        tar -xO "./usr/src/$package.tar.xz" |
        tar -xJ -C "$1" --strip-components=1 "${paths[@]/#/$package/}"
    (cd "$1" && find drivers -type f -exec sha256sum {} + >debian-checksums)
    dpkg-deb --field "$scratch/$package"_*.deb Version >"$1/debian-release"
}

# fetch_source VERSION[=RELEASE]: a folder that is there keeps its files, which the user may have edited.
fetch_source() {
    local folder=$cache/${1%=*} whole=$scratch/${1%=*}
    fetch "${1%=*}" unpack_source "$1"
    [[ -e $folder/debian-release ]] && return
    say "adding what $folder lacks"
    prepare_apt
    mkdir "$whole"
    unpack_source "$whole" "$1"
    cmp -s {"$folder","$whole"}/Makefile || die "$folder holds another release than Debian offers now: remove it"
    tar -c -C "$whole" --exclude=debian-release . | tar -x -C "$folder" --skip-old-files
    mv "$whole/debian-release" "$folder"
}

fetch_newest() {
    local newest
    prepare_apt
    newest=$(apt-cache -c "$scratch/apt/apt.conf" pkgnames linux-source- |
        sed -n 's/^linux-source-\([0-9.]*\)$/\1/p' | sort -V | tail -1)
    [[ $newest ]] || die "Debian offers no linux-source package"
    fetch_source "$newest"
    ln -sfn "$newest" "$cache/newest"
}

need xz flock
mkdir -p "$cache"
(($#)) || set -- newest 6.1 6.12
for version; do
    if [[ $version == newest ]]; then
        fetch_newest
    elif [[ $version =~ ^[0-9]+\.[0-9]+(=[^/=]+)?$ ]]; then
        fetch_source "$version"
    else
        die "it takes versions of Linux, such as 6.12 or newest, and not '$version'"
    fi
done
