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
    for file in guest/two-qps guest/strand-entry scripts/kprobe-trace.sh; do add_file "$root/$file"; done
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
    case $name in
    *.ko) cp "$1" "$guest/modules" ;;
    *.ko.xz) xz -dc "$1" >"$guest/modules/${name%.xz}" ;;
    *) die "--module takes NAME.ko or NAME.ko.xz, not '$name'" ;;
    esac
}

# Adds the modules and the user's files, and makes the initramfs.
pack_guest() {
    local file
    for file in "${modules[@]}"; do add_module "$file"; done
    for file in "${additions[@]}"; do add_file "$file"; done
    (cd "$guest" && find . | "$cache/userland/usr/bin/busybox" cpio -o -H newc -R 0:0 2>/dev/null) >"$scratch/initrd"
}
