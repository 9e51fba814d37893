# shellcheck shell=bash disable=SC2154 # vm-host.sh sets cache and scratch.
# Unpacks Debian's packages into $cache. It installs nothing and needs no root.

# The Debian mirror that this machine's apt uses, unless DEBIAN_MIRROR names one.
debian_mirror() {
    local found=${DEBIAN_MIRROR:-}
    # shellcheck disable=SC2016 # apt expands these.
    [[ $found ]] || found=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
        awk '$1 ~ /^(bullseye|bookworm|trixie|forky|sid|(old|un)?stable|testing)$/ && !seen++ { print $2 }')
    [[ $found ]] || die "apt knows no Debian mirror here, as is usual on Ubuntu: choose one from \
Debian's list of mirrors, and set DEBIAN_MIRROR to its address, which ends in /debian"
    echo "$found"
}

# Sets up an apt of our own, which believes that nothing is installed. It runs at most once.
prepare_apt() {
    local apt=$scratch/apt mirror suite
    local keyring=${DEBIAN_KEYRING:-/usr/share/keyrings/debian-archive-keyring.gpg}
    [[ -d $apt ]] && return
    need apt-get dpkg-deb
    [[ -e $keyring ]] || die "$keyring is missing: install the package debian-archive-keyring, \
which Ubuntu has too, or set DEBIAN_KEYRING to a copy of that file"
    mirror=$(debian_mirror)
    mkdir -p "$apt"/{lists/partial,none}
    : >"$apt/status"
    for suite in bookworm trixie trixie-backports; do
        echo "deb [signed-by=$keyring target=Packages] $mirror $suite main"
    done >"$apt/sources.list"
    cat >"$apt/apt.conf" <<CONF
Dir::Etc { SourceList "$apt/sources.list"; SourceParts "$apt/none"; Preferences "$apt/status"; PreferencesParts "$apt/none"; };
Dir::State { Lists "$apt/lists"; Status "$apt/status"; extended_states "$apt/states"; };
Dir::Cache { pkgcache "$apt/packages.bin"; srcpkgcache ""; };
Dir::Cache "$apt";
APT { Architecture "amd64"; Install-Recommends "false"; Sandbox::User "$(id -un)"; };
Acquire { Retries "3"; GzipIndexes "false"; };
Debug::NoLocking "true";
#clear APT::Architectures;
#clear APT::Update;
#clear DPkg;
CONF
    apt-get -c "$apt/apt.conf" -qq --error-on=any update >&2 || die "apt could not read $mirror. If it \
lacks a key, $keyring is older than Debian 13: set DEBIAN_KEYRING to a newer copy"
}

# download FOLDER APT-ARGUMENT...: saves packages and all that they depend on.
download() {
    mkdir -p "$1/partial"
    apt-get -c "$scratch/apt/apt.conf" -o "Dir::Cache::Archives=$1" -qq --download-only install "${@:2}" >&2
}

# fetch NAME FUNCTION ARGUMENT...: has the function fill $cache/NAME, whole or not at all, once.
fetch() {
    local folder=$cache/$1
    [[ -d $folder ]] && return
    (
        flock 9
        [[ -d $folder ]] && exit
        say "unpacking $1 into $cache"
        prepare_apt
        rm -rf "$folder.part"
        mkdir "$folder.part"
        "$2" "$folder.part" "${@:3}"
        mv "$folder.part" "$folder"
    ) 9>"$cache/lock"
}

# unpack_packages FOLDER SUITE PACKAGE...
unpack_packages() {
    local debs=$scratch/debs-${1##*/} deb
    download "$debs" -t "$2" "${@:3}"
    for deb in "$debs"/*.deb; do dpkg-deb -x "$deb" "$1"; done
}

# The modules that a module needs, by its own record.
needs_of() { xz -dcf "$1" | LC_ALL=C sed -nz 's/^depends=//p' | tr ',\0' '  '; }

# find_modules FOLDER NAME...: the files of those of the modules that are there, and of all that they need.
find_modules() {
    local file names=("${@:2}") seen=' '
    while ((${#names[@]})); do
        file=$(find "$1" -name "${names[0]}.ko*") names=("${names[@]:1}")
        [[ $file && $seen != *" $file "* ]] || continue
        echo "$file" && seen+="$file "
        read -ra names <<<"${names[*]} $(needs_of "$file")"
    done
}

# unpack_kernel FOLDER SUITE: the image, and the modules that a guest can use. Newer releases split those
# over several packages.
unpack_kernel() {
    local conf=$scratch/apt/apt.conf whole=$scratch/kernel package file
    parts_of() { apt-cache -c "$conf" depends "$1" | awk '$1 == "Depends:" && $2 ~ /^linux-(image|binary|modules)-/ { print $2 }'; }
    package=$(parts_of "linux-image-amd64/$2" | grep ^linux-image-)
    for package in $package $(parts_of "$package/$2"); do
        (cd "$scratch" && apt-get -c "$conf" -qq download "$package/$2" >&2)
        dpkg-deb -x "$scratch/$package"_*.deb "$whole"
    done
    cp "$(find "$whole" -type f -name 'vmlinuz*' -print -quit)" "$1/vmlinuz"
    while read -r file; do
        mkdir -p "$1/kernel/$(dirname "${file##*/kernel/}")"
        xz -dcf "$file" >"$1/kernel/$(sed 's|.*/kernel/||; s|\.xz$||' <<<"$file")"
    done < <(find_modules "$whole" ib_{mthca,uverbs,umad,ipoib} rdma_ucm mlx4_{en,ib} 8021q macvlan)
    rm -rf "$whole"
}
