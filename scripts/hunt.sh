#!/usr/bin/env bash
# Runs seeded, ordinary actions in a guest with a ConnectX, and shrinks what goes wrong to a script.
set -euo pipefail
shopt -s inherit_errexit

usage() {
    cat <<END
Usage: scripts/hunt.sh [OPTION]... [-- OPTION OF mgm serve...]

Boots Linux with a ConnectX, and runs rounds of $ROUND_LENGTH random actions, each round on freshly loaded
drivers. After each action it asks the judge, reads the kernel's log, and compares real frames and
packets with what the guest believes that it has joined. For each new symptom it prints a short script.

  --seed N         choose other actions (default 1)
  --rounds N       stop after N rounds (default 10)
  --minutes N      begin new rounds for N minutes instead
  --first          stop at the first finding
  --out DIR        save here each finding's script, card.log and guest.log
$(common_usage)

The ports are eth,eth by default. Verbs need an InfiniBand one, and collisions -- --one-bucket.
Exit status: 0 nothing was found, 1 something was, 2 the guest did not run.
END
}

ROUND_LENGTH=24
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/vm-host.sh
source "$root/scripts/vm-host.sh"
# shellcheck source=scripts/vm-jobs.sh
source "$root/scripts/vm-jobs.sh"
# shellcheck source=scripts/hunt-actions.sh
source "$root/scripts/hunt-actions.sh"

device=connectx ports=eth,eth cpus=2 timeout=0 seed=1 rounds=10 minutes='' stops_at_first=''
own_option() {
    case $1 in
    --first) stops_at_first=yes taken=1 ;;
    --seed | --rounds | --minutes) need_number "$@" && printf -v "${1#--}" %d "$((10#$2))" ;;
    *) return 1 ;;
    esac
}
read_options "$@"
[[ $device == connectx ]] || die "a hunt needs --device connectx"

# act ACTION: fails if the guest refuses it, as it does many. The pause lets the driver's work run.
act() { on guest "{ $1; } >/dev/null 2>&1; status=\$?; usleep 100000; exit \$status"; }

begin_round() {
    on guest 'reload && ports-up && dmesg -c >/dev/null' || die "the guest could not reload its drivers"
    findings_read=$(grep -c '^error\[' "$logs/card.log") || true
}

# Sets `symptoms` to what has gone wrong since the last time, the judge's findings first.
look() {
    on guest symptoms "${strangers[@]}" >"$scratch/symptoms" && frame_checks=$((frame_checks + 1))
    mapfile -t symptoms < <(grep '^error\[' "$logs/card.log" | tail -n "+$((findings_read + 1))")
    findings_read=$((findings_read + ${#symptoms[@]}))
    mapfile -t -O "${#symptoms[@]}" symptoms <"$scratch/symptoms"
}

# The kind of a symptom: a finding's rule, or the words without their names and numbers.
kind_of() { sed -E 's/^error\[([^]]*)\].*/\1/; s/[^ ]*[0-9][^ ]*//g; s/QP [a-z] /QP /' <<<"$1"; }

# shows KIND ACTION...: whether the actions alone bring it about. If so, sets `symptom`.
shows() {
    local each
    begin_round
    for each in "${@:2}"; do act "$each" || true; done
    look
    for each in "${symptoms[@]}"; do
        [[ $(kind_of "$each") != "$1" ]] || { symptom=$each && return; }
    done
    return 1
}

# shrink KIND: drops ever smaller runs of `script`, as long as the symptom stays. The last action made it.
shrink() {
    local size at shorter
    for ((size = ${#script[@]} / 2; size > 0; size /= 2)); do
        for ((at = 0; at + size < ${#script[@]}; )); do
            shorter=("${script[@]:0:at}" "${script[@]:at+size}")
            if shows "$1" "${shorter[@]}"; then script=("${shorter[@]}"); else at=$((at + size)); fi
        done
    done
}

# report KIND: shrinks and prints the finding that `symptom` and `script` describe.
report() {
    local file=$logs/finding-$((${#known[@]})).sh remark=''
    if shows "$1" "${script[@]}"; then shrink "$1"; else remark=' It did not happen a second time.'; fi
    {
        printf '#!/bin/sh\n# %s\n' "$symptom"
        echo "# Round $round of seed $seed.$remark To see it again:"
        echo "# scripts/vm.sh --device connectx --ports $ports --cpus $cpus --linux $linux" \
            "${patches[@]/#/--patch }" "--add ${file##*/} --run ${file##*/}" "${serve[@]:+--}" "${serve[@]}" | tr -s ' '
        printf '%s; usleep 100000\n' ports-up "${script[@]}"
        echo "! symptoms ${strangers[*]} | grep ."
    } | tee "$file"
    echo
}

# It ends at its first new symptom, since shrinking that loses the round's state.
run_round() {
    local step kind
    random=$(((seed * 7919 + round * 104729) % 2147483648)) script=()
    begin_round
    for ((step = 0; step < ROUND_LENGTH; step++)); do
        choose_action
        script+=("$action") actions=$((actions + 1))
        act "$action" || refused=$((refused + 1))
        look
        for symptom in "${symptoms[@]}"; do
            kind=$(kind_of "$symptom")
            [[ ${known[$kind]:-} ]] || { known[$kind]=yes && report "$kind" && return; }
        done
    done
}

prepare
begin_guest obey
pack_guest
start_server "$logs/card.log" "$scratch/guest.socket" --socket "$scratch/guest.socket" --quiet
start_guest guest 512M ''
read_answer guest
mapfile -t interfaces < <(on guest 'ls /sys/class/net | cat' | grep ^eth)

declare -A known=()
actions=0 refused=0 frame_checks=0 round=0 start=$SECONDS
while ((minutes ? SECONDS - start < 60 * minutes : round < rounds)) && [[ ! $stops_at_first || ${#known[@]} == 0 ]]; do
    round=$((round + 1))
    run_round
done
end_guests guest
wait "$server" && verdict=0 || verdict=$?
children=()
((verdict < 2)) || exit 2
((verdict == 0 || ${#known[@]})) || grep '^error\[' "$logs/card.log" | sort -u
echo "kinds of symptom: ${#known[@]}; rounds: $round; actions: $actions, of which the guest refused $refused;" \
    "checks with frames: $frame_checks; seconds: $((SECONDS - start))"
((verdict == 0 && ${#known[@]} == 0)) || exit 1
((2 * refused < actions && (frame_checks > 0 || ${#interfaces[@]} == 0))) || die "too little has run for that to mean anything"
