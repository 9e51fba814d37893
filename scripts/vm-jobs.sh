# shellcheck shell=bash disable=SC2154 # The script that sources this sets the variables.
# Guests that obey the host, and what a job of fabric.sh can call. See docs/vm.md.

guests=()
declare -A answers

# start_guest HOST MEMORY KERNEL-ARGUMENTS. Only QEMU holds the pipe of answers open, so that ends with it.
start_guest() {
    local pipes=$scratch/$1 answer
    mkfifo "$pipes".{commands,shell}.{in,out}
    describe_machine "$pipes.socket" "$2" "$3"
    "${detached[@]}" "${machine[@]}" -serial "file:$logs/$1.log" -serial "pipe:$pipes.commands" \
        -chardev "pipe,id=shell,path=$pipes.shell" -device isa-serial,chardev=shell,index=2,irq=5 \
        </dev/null 3<>"$pipes.commands.out" &
    children=($! "${children[@]}") guests+=($!)
    exec {answer}<"$pipes.commands.out"
    answers[$1]=$answer
}

end_guests() {
    local host
    for host; do echo @end 1<>"$scratch/$host.commands.in"; done
    for host; do cat <&"${answers[$host]}" >/dev/null; done
    wait "${guests[@]}"
}

# Shows a guest's output up to its next status, and returns that.
read_answer() {
    local line
    while IFS= read -r line; do
        if [[ $line =~ (.*)@status\ ([0-9]+)$ ]]; then
            printf %s "${BASH_REMATCH[1]}"
            return "${BASH_REMATCH[2]}"
        fi
        printf '%s\n' "$line"
    done <&"${answers[$1]}"
    die "the guest $1 has gone; its console is in $1.log under --out"
}

need_host() {
    [[ ${1-} && ${answers[$1]:-} ]] || { say "there is no host '${1-}', only ${hosts[*]}" && return 2; }
}

# on HOST COMMAND: runs one line of shell in a guest.
on() {
    need_host "$@" || return
    local busy_host=$1
    printf '%s\n' "${*:2}" 1<>"$scratch/$1.commands.in"
    read_answer "$1"
}

# For a trap: passes a Ctrl-C on to the command that `on` waits for, and takes its answer.
interrupt_guest() {
    [[ ${busy_host-} ]] || return 0
    printf '\003' 1<>"$scratch/$busy_host.commands.in"
    read_answer "$busy_host"
}

# until_on HOST COMMAND: repeats a command in a guest until it succeeds.
until_on() {
    on "$1" "until { ${*:2}; } >/dev/null 2>&1; do usleep 200000; done"
}

# until_logged NAME PATTERN [COUNT]: waits until so many lines of a guest's console, or of the
# server's output, match.
until_logged() {
    [[ $1 == card ]] || need_host "$1" || return
    until (($(grep -acE -- "$2" "$logs/$1.log") >= ${3:-1})); do
        ((!timeout || SECONDS < deadline)) || die "$1 has not printed '$2'"
        sleep 0.1
    done
}

until_card() { until_logged card "$@"; }

# start_opensm HOST [OPTION]...: starts it, and waits until every guest's IPoIB is up.
start_opensm() {
    on "$1" "opensm -f /var/log/opensm.log -d2 ${*:2} >/dev/null 2>&1 &"
    local host
    for host in "${hosts[@]}"; do until_on "$host" 'grep 1 /sys/class/net/ib0/carrier'; done
}

cut_link() { echo "cut $*" >"$scratch/control"; }
restore_link() { echo "restore $*" >"$scratch/control"; }

# shell HOST: gives the terminal to a shell in a guest, until that exits.
shell() (
    need_host "$@" || return
    settings=$(stty -g)
    trap 'kill $(jobs -p); stty "$settings"' EXIT
    stty raw -echo
    cat "$scratch/$1.shell.out" &
    cat </dev/tty >"$scratch/$1.shell.in" &
    on "$1" 'PS1="\h# " setsid -c busybox sh -i <>/dev/ttyS2 >&0 2>&0'
)
