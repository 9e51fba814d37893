# shellcheck shell=bash disable=SC2154 # vm-host.sh sets the variables.
# Assembles a guest's files.

# begin_guest COMMAND: busybox, libibverbs with its tools, and our own programs.
begin_guest() {
    local from=$cache/userland libraries=usr/lib/x86_64-linux-gnu file
    guest=$scratch/guest link_flags=()
    mkdir -p "$guest"/{modules,usr/{bin,local/bin}}
    ln -s usr/bin usr/lib usr/lib64 "$guest"
    (cd "$from" && cp -a --parents -t "$guest" etc/libibverbs.d/mthca.driver usr/bin/{busybox,ibv_*} usr/lib64 \
        $libraries/{ld-linux,lib{c,m,dl,rt,pthread,gcc_s,ibverbs}.so.,libnl-,libibverbs/libmthca}*)
    cp "$root/guest/init" "$guest"
    printf '%s\n' "$1" >"$guest/job"
    add_file "$root/guest/mcast.c" -Wall -Wextra -Werror
    for file in guest/{load,obey,verbs,pingpong,two-qps,two-lids,strand-entry} scripts/kprobe-trace.sh; do
        add_file "$root/$file"
    done
    ! has_connectx || add_connectx_tools
}

# Adds mlx4's provider, iproute2, ethtool, and a shell that does not hide those behind its own commands.
add_connectx_tools() {
    local from=$cache/network-tools libraries=usr/lib/x86_64-linux-gnu file
    fetch network-tools unpack_packages trixie iproute2 ethtool dash
    (cd "$cache/userland" && cp -a --parents -t "$guest" etc/libibverbs.d/mlx4.driver \
        $libraries/{libmlx4.so.,libibverbs/libmlx4}*)
    for file in "$from"/usr/{bin/ip,sbin/ethtool,bin/dash}; do
        cp "$file" "$guest/usr/bin"
        "$from/$libraries/ld-linux-x86-64.so.2" --library-path "$from/$libraries" --list "$file" |
            awk '$2 == "=>" { print $3 }' | xargs cp -nt "$guest/$libraries" || true
    done
    ln -s dash "$guest/usr/bin/sh"
    add_file "$root/guest/frames.c" -Wall -Wextra -Werror
    for file in modprobe reload ports-up symptoms allmulticast-leak moved-entry sriov-defects; do
        add_file "$root/guest/$file"
    done
}

# Adds OpenSM, the diagnostics, mckey and what brings up IPoIB.
add_fabric_tools() {
    local from=$cache/fabric-tools libraries=usr/lib/x86_64-linux-gnu
    fetch fabric-tools unpack_packages trixie opensm infiniband-diags rdmacm-utils librdmacm-dev
    (cd "$from" && cp -a -t "$guest/usr/bin" usr/bin/{mckey,udaddy} \
        usr/sbin/{opensm,ibstat,ibnetdiscover,ibroute,ibtracert,saquery,sminfo,smpquery} &&
        cp -a -t "$guest/$libraries" $libraries/lib{ibumad,ibmad,ibnetdisc,rdmacm,opensm,osm*,wrap}.so.*)
    link_flags=(-idirafter "$from/usr/include" "$from/$libraries/librdmacm.so")
    add_file "$root/guest/fabric-node"
}

# add_file FILE [COMPILER FLAG]...
add_file() {
    local to=$guest/usr/local/bin/${1##*/} usr=$cache/userland/usr
    if [[ $1 == *.c ]]; then
        # The guest's libibverbs needs the guest's libc, which may be newer than the compiler's.
        cc -O1 "${@:2}" -idirafter "$usr/include" -o "${to%.c}" "$1" \
            "${link_flags[@]}" "$usr/lib/x86_64-linux-gnu/libibverbs.so" -Wl,--allow-shlib-undefined ||
            die "$1 does not compile"
    else
        install "$1" "$to"
    fi
}

# A later module replaces an earlier one of the same name.
add_module() {
    local name=${1##*/}
    [[ $name == *.ko || $name == *.ko.xz ]] || die "--module takes NAME.ko, NAME.ko.xz or NAME.c, not '$name'"
    xz -dcf "$1" >"$guest/modules/${name%.xz}"
    echo "$(needs_of "$1") " >"$guest/modules/${name%.ko*}.needs"
}

# Adds the modules and the user's files, and makes the initramfs.
pack_guest() {
    local file
    for file in "${modules[@]}"; do add_module "$file"; done
    for file in "${additions[@]}"; do add_file "$file"; done
    (cd "$guest" && find . | "$cache/userland/usr/bin/busybox" cpio -o -H newc -R 0:0 2>/dev/null) >"$scratch/initrd"
}
