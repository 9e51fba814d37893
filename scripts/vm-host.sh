# shellcheck shell=bash disable=SC2154,SC2034 # The script that sources this sets and uses these.
# What vm.sh, fabric.sh and hunt.sh all do on the host: read options, set up, start the server, and start QEMU.

say() { echo "${0##*/}: $*" >&2; }
die() { say "$@" && exit 2; }
need() { for tool; do command -v "$tool" >/dev/null || die "$tool is needed, and is not installed"; done; }

cache=$root/target/vm
# shellcheck source=scripts/vm-fetch.sh
source "$root/scripts/vm-fetch.sh"
# shellcheck source=scripts/vm-guest.sh
source "$root/scripts/vm-guest.sh"
# shellcheck source=scripts/vm-modules.sh
source "$root/scripts/vm-modules.sh"

device=infinihost ports='' cpus=1 linux=6.12 kernel='' out='' additions=() modules=() module_sources=() patches=()
# What goes in front of a command that is to be spared the terminal's Ctrl-C.
detached=()

common_usage() {
    cat <<END
  --device NAME    the card: infinihost or connectx
  --ports A,B      the types of a ConnectX's ports, each ib or eth
  --cpus N         the guest's CPUs; with several, mlx4_en has several rings
  --add FILE       put a program, script or data in /usr/local/bin; FILE.c is compiled
  --linux VERSION  Debian's kernel 6.12 (the default), 6.1 or newest
  --patch FILE     build the modules that this diff or mailbox changes, and boot those
  --module FILE    use this NAME.ko in place of the stock one, or add it; NAME.c is built
  --kernel FILE    boot this x86-64 kernel instead, with only the modules that you name
END
}

need_value() { (($# > 1)) || die "$1 needs a value"; }
need_number() { [[ ${2:-} =~ ^[0-9]{1,9}$ ]] || die "$1 takes a whole number, not '${2:-}'"; }
need_file() { [[ -f ${2:-} ]] || die "$1 needs a file, and '${2:-}' is none"; }

# read_options WORD...: the script's `own_option` gets the first try at each. It fails if the option
# is not its own, and sets `taken` unless it takes two words. Those of mgm serve go to `serve`.
read_options() {
    while (($#)); do
        taken=2
        own_option "$@" || case $1 in
        -h | --help) usage && exit ;;
        --) shift && break ;;
        --device | --ports | --linux) need_value "$@" && printf -v "${1#--}" %s "${2,,}" ;;
        --cpus | --timeout) need_number "$@" && printf -v "${1#--}" %d "$((10#$2))" ;;
        --out) need_value "$@" && out=$(realpath -m "$2") ;;
        --add) need_file "$@" && additions+=("$2") ;;
        --kernel) need_file "$@" && kernel=$2 ;;
        --module) need_file "$@" && if [[ $2 == *.c ]]; then module_sources+=("$2"); else modules+=("$2"); fi ;;
        --patch) need_value "$@" && patches+=("$2") ;;
        *) die "there is no option '$1'; see --help, and put those of mgm serve after --" ;;
        esac
        shift $taken
    done
    serve=("$@")
    [[ " $* " != *" --device"* ]] || die "put --device before the --, so that the guest gets its drivers"
    [[ ! $kernel || ${#patches[@]}${#module_sources[@]} == 00 ]] ||
        die "modules are built only for Debian's kernels, so --kernel needs them as NAME.ko"
}

has_connectx() { [[ $device == *connectx* ]]; }

finish() {
    kill "${children[@]}" 2>/dev/null || true
    wait
    rm -rf "$scratch"
}

# prepare [MODULE]...: fetches and builds what is missing. Puts the stock modules for the cards, and
# these, in front of the user's.
prepare() {
    local stock
    case $linux in
    6.12) suite=trixie ;;
    6.1) suite=bookworm ;;
    newest) suite=trixie-backports ;;
    *) die "--linux takes 6.12, 6.1 or newest; boot any other with --kernel" ;;
    esac
    [[ $(uname -sm) == "Linux x86_64" ]] || die "this script needs Linux on x86-64"
    need cc xz flock

    scratch=$(mktemp -d)
    children=()
    trap finish EXIT
    trap 'exit 2' ERR INT TERM
    logs=${out:-$scratch}
    mkdir -p "$cache" "$logs"

    if [[ ! ${MGM:-} ]]; then
        need cargo
        cargo build --manifest-path "$root/Cargo.toml" --target-dir "$root/target" --bin mgm
        MGM=$root/target/debug/mgm
    fi
    choose_qemu
    fetch userland unpack_packages trixie busybox-static ibverbs-providers ibverbs-utils libibverbs-dev
    [[ $kernel ]] && return
    fetch "linux-$linux" unpack_kernel "$suite"
    kernel=$cache/linux-$linux/vmlinuz
    ! has_connectx || set -- "$@" mlx4_en mlx4_ib 8021q macvlan
    [[ ${device//connectx/} != *[a-z]* ]] || set -- "$@" ib_mthca
    mapfile -t stock < <(find_modules "$cache/linux-$linux" ib_uverbs "$@")
    if ((${#patches[@]} + ${#module_sources[@]})); then
        build_modules "${stock[@]}"
        stock+=("$scratch"/built/*.ko)
    fi
    modules=("${stock[@]}" "${modules[@]}")
}

# Sets `qemu` to the command of a QEMU that has vfio-user.
choose_qemu() {
    qemu=(qemu-system-x86_64)
    [[ $("${qemu[@]}" -device help 2>/dev/null) == *vfio-user-pci* ]] && return
    fetch qemu unpack_packages trixie-backports qemu-system-x86
    local usr=$cache/qemu/usr libraries=$cache/qemu/usr/lib/x86_64-linux-gnu
    qemu=(env "QEMU_MODULE_DIR=$libraries/qemu" "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries"
        "$usr/bin/qemu-system-x86_64" -L "$usr/share/qemu" -L "$usr/share/seabios")
}

# relay NAME: saves what comes in as NAME.log, and shows it in whole lines with the name in front.
relay() {
    trap '' INT
    sed -u 's/\r$//' | tee -p "$logs/$1.log" | sed -u "s/^/$(printf %-5s "$1") | /"
}

# start_server OUTPUT LAST-SOCKET OPTION...: starts mgm serve, and sets `server` to its process.
start_server() {
    "${detached[@]}" "$MGM" serve "${@:3}" --device "$device" ${ports:+--ports "$ports"} "${serve[@]}" >"$1" &
    server=$! && children+=("$server")
    until [[ -S $2 ]]; do
        kill -0 "$server" 2>/dev/null || exit 2
        sleep 0.05
    done
}

# describe_machine SOCKET MEMORY KERNEL-ARGUMENTS: sets `machine` to the command of one guest.
describe_machine() {
    # The probe gives its first interrupt 100 ms. Waiting for each write to finish means that the
    # interrupt is on its way before the guest starts to count, however busy this machine is.
    local card='{"driver":"vfio-user-pci","x-no-posted-writes":true,"x-msg-timeout":60000,'
    card+='"socket":{"type":"unix","path":"'$1'"}}'
    machine=(timeout --foreground "$timeout" "${qemu[@]}" -accel tcg -smp "$cpus" -m "$2" -nodefaults -display none
        -machine "q35,memory-backend=ram" -object "memory-backend-memfd,id=ram,size=$2,share=on"
        -kernel "$kernel" -initrd "$scratch/initrd" -no-reboot -device "$card"
        -append "console=ttyS0 panic=-1 quiet no_timer_check $3")
}
