# shellcheck shell=bash disable=SC2154 # vm.sh sets root, cache and scratch.
# The part of vm.sh that assembles the guest's files.

# begin_guest COMMAND: busybox, libibverbs with its tools, and our own programs.
begin_guest() {
    local from=$cache/userland libraries=usr/lib/x86_64-linux-gnu file
    guest=$scratch/guest
    mkdir -p "$guest"/{modules,usr/{bin,local/bin}}
    ln -s usr/bin usr/lib usr/lib64 "$guest"
    (cd "$from" && cp -a --parents -t "$guest" etc/libibverbs.d/mthca.driver usr/bin/{busybox,ibv_*} usr/lib64 \
        $libraries/{ld-linux,lib{c,m,dl,rt,pthread,gcc_s,ibverbs}.so.,libnl-,libibverbs/libmthca}*)
    cp "$root/guest/init" "$guest"
    printf '%s\n' "$1" >"$guest/job"
    add_file "$root/guest/mcast.c" -Wall -Wextra -Werror
    for file in guest/two-qps guest/strand-entry scripts/kprobe-trace.sh; do add_file "$root/$file"; done
}

# add_file FILE [COMPILER FLAG]...
add_file() {
    local to=$guest/usr/local/bin/${1##*/} usr=$cache/userland/usr
    if [[ $1 == *.c ]]; then
        # The guest's libibverbs needs the guest's libc, which may be newer than the compiler's.
        cc -O1 "${@:2}" -idirafter "$usr/include" -o "${to%.c}" "$1" \
            "$usr/lib/x86_64-linux-gnu/libibverbs.so" -Wl,--allow-shlib-undefined || die "$1 does not compile"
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

pack_guest() {
    (cd "$guest" && find . | "$cache/userland/usr/bin/busybox" cpio -o -H newc -R 0:0 2>/dev/null)
}
