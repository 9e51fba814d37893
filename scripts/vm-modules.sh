# shellcheck shell=bash disable=SC2154 # vm-host.sh sets the variables.
# Builds modules for the guest's kernel: those that a patch touches, and the user's own.
#
# Each release has one build tree, a git repository whose only commit is Debian's source. Git rewrites
# just the files that differ from the last build's, so make compiles just those.

# shellcheck source=scripts/vm-toolchain.sh
source "$root/scripts/vm-toolchain.sh"

source_folders=(drivers/infiniband/{core,hw/mthca,hw/mlx4} drivers/net/ethernet/mellanox/mlx4)
header_folders=(include/{linux/mlx4,rdma,uapi/rdma})

make_build_tree() {
    local version source
    version=$(cut -d. -f1,2 <<<"$release")
    source=$root/target/linux/$version
    "$root/scripts/fetch-linux.sh" "$version=$release"
    [[ $(<"$source/debian-release") == "$release" ]] ||
        die "the kernel is $release, and its source is $(<"$source/debian-release"): remove $source"
    (cd "$source" && sha256sum --check --quiet debian-checksums >&2) ||
        die "$source has been edited, so it is not the kernel's source: move it away"
    (cd "$source" && cp -r --parents -t "$1" "${source_folders[@]}")
    (cd "${headers%-amd64}-common" && cp -r --parents -t "$1" "${header_folders[@]}")
    git -C "$1" init --quiet
    git -C "$1" add .
    git -C "$1" commit --quiet --message "Linux $release"
}

# Brings the tree to the patched source. Lists in $scratch the files that the patches name, and those
# that have changed.
apply_patches() {
    local subject number=0 diff strip folder filters=() index=$scratch/index
    for folder in "${source_folders[@]}" "${header_folders[@]}"; do filters+=("--include=$folder/*"); done
    GIT_INDEX_FILE=$index git -C "$tree" read-tree HEAD
    while IFS= read -r subject; do
        number=$((number + 1))
        diff=$scratch/diffs/$number.diff strip=-p1
        ! grep -qE '^(\+\+\+|---) (drivers|include)/' "$diff" || strip=-p0
        GIT_INDEX_FILE=$index git -C "$tree" apply $strip --cached --whitespace=nowarn "${filters[@]}" <"$diff" ||
            die "patch $number ($subject) does not apply to Debian's Linux $release"
        git -C "$tree" apply $strip --numstat <"$diff" | cut -f3
    done <"$scratch/subjects" >"$scratch/named"
    git -C "$tree" read-tree -u --reset "$(GIT_INDEX_FILE=$index git -C "$tree" write-tree)"
    git -C "$tree" diff --cached --name-only --no-renames >"$scratch/changed"
}

# A module is named by its path in the kernel's tree, without .ko.
module_of() { sed 's|.*/kernel/||; s|\.ko[.a-z]*$||' <<<"$1"; }

sources_of() {
    local folder=${1%/*} name=${1##*/}
    own_make -f "$headers/include/config/auto.conf" -f "$tree/$folder/Makefile" -f - sources \
        <<<"sources: ; @printf '$folder/%s\n' \$(patsubst %.o,%.c,\$($name-y) \$($name-m) \$($name-objs))"
}

# Whether a changed file is one of the module's sources, its Makefile, or a header that it may include.
is_touched() {
    local shared='include/(uapi/)?rdma'
    [[ $1 != */mlx4/* ]] || shared+='|include/linux/mlx4'
    [[ -e $tree/${1%/*}/Makefile ]] &&
        { grep -qE "^(${1%/*}|$shared)/(Makefile|.*\.h)$" "$scratch/changed" ||
            grep -qxFf <(sources_of "$1") "$scratch/changed"; }
}

# Whether a stock module needs a symbol whose version the last build has changed, and so would not load.
needs_changed_symbol() {
    grep -aqwFf <(awk 'NR == FNR { old[$1 $2]; next } !($1 $2 in old) { print $2 }' \
        "$headers/Module.symvers" "$tree/Module.symvers") <(xz -dcf "$1")
}

# compile MODULE...: a Kbuild beside each Makefile keeps the folder's other modules out.
compile() {
    local module folder
    say "building ${*##*/} for Linux $release"
    printf 'obj-m += %s/\n' "${@%/*}" | sort -u >"$tree/Kbuild"
    for folder in "${@%/*}"; do printf 'include %s\nobj-m :=\n' "$tree/$folder/Makefile" >"$tree/$folder/Kbuild"; done
    for module; do echo "obj-m += ${module##*/}.o" >>"$tree/${module%/*}/Kbuild"; done
    kbuild "$tree" "$patched_headers" || die "the patched modules do not build"
}

# The files that the compiler read for a module, by kbuild's own records.
inputs_of() {
    echo "${1%/*}/Makefile"
    sources_of "$1"
    sources_of "$1" | sed -E "s|(.*)/(.*)\.c|$tree/\1/.\2.o.cmd|" | xargs cat |
        sed -nE "s|^  ($tree/)?(\./)?([^ /]+/[^ ]+) \\\\$|\3|p" | sed 's|/\./|/|'
}

# build_patched STOCK-MODULE-FILE...: builds those that the patches change, and sets `built`.
build_patched() {
    local file module dependants=()
    for file; do
        module=$(module_of "$file")
        if is_touched "$module"; then built+=("$module"); fi
    done
    ((${#built[@]})) || return 0
    compile "${built[@]}"
    for file; do
        module=$(module_of "$file")
        if [[ " ${built[*]} " != *" $module "* ]] && needs_changed_symbol "$file"; then
            [[ -d $tree/${module%/*} ]] || die "the patch changes what ${module##*/} uses, which is not built here"
            dependants+=("$module")
        fi
    done
    built+=("${dependants[@]}")
    ((${#dependants[@]} == 0)) || compile "${built[@]}"
    for module in "${built[@]}"; do cp "$tree/$module.ko" "$scratch/built"; done
}

name_what_is_not_built() {
    local module file
    for module in "${built[@]}"; do inputs_of "$module"; done | sort -u >"$scratch/inputs"
    while read -r file; do
        say "NOT BUILT, so the guest runs without this part of the patch: $file"
    done < <(sort -u "$scratch/named" | comm -23 - "$scratch/inputs")
    grep -qxFf "$scratch/inputs" "$scratch/changed" || die "the patch changes no module of this guest"
}

# build_own FILE.c [VARIABLE=VALUE]...
build_own() {
    local name=${1##*/} folder
    [[ $name =~ ^[[:alnum:]_-]+\.c$ ]] || die "$1: a module's name may have only letters, digits, _ and -"
    folder=$(mktemp -d -p "$scratch")
    cp "$1" "$folder"
    echo "obj-m := ${name%.c}.o" >"$folder/Kbuild"
    kbuild "$folder" "${@:2}" || die "$1 does not build"
    cp "$folder/${name%.c}.ko" "$scratch/built"
}

# build_modules STOCK-MODULE-FILE...: builds `patches` and `module_sources`, into $scratch/built.
build_modules() (
    trap 'exit 2' ERR
    mkdir "$scratch"/{diffs,built}
    ((${#patches[@]} == 0)) || "$MGM" split-patches "$scratch/diffs" -- "${patches[@]}" >"$scratch/subjects"
    identify_kernel
    fetch_toolchain
    tree=$cache/build-$release built=() flags=()
    # These flags come before the kernel's own include path.
    patched_headers="NOSTDINC_FLAGS=-nostdinc -I$tree/include -I$tree/include/uapi"
    if ((${#patches[@]})); then
        # shellcheck source=scripts/own-git.sh
        source "$root/scripts/own-git.sh"
        fetch "build-$release" make_build_tree
        exec 8>"$tree.lock"
        flock 8
        apply_patches
        build_patched "$@"
        name_what_is_not_built
        flags=("$patched_headers" "KBUILD_EXTRA_SYMBOLS=$tree/Module.symvers")
    fi
    for file in "${module_sources[@]}"; do build_own "$file" "${flags[@]}"; done
)
