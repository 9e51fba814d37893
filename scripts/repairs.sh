#!/usr/bin/env bash
# Turns the edits in repairs/ into a mailbox of patches for one kernel tree.
set -euo pipefail
shopt -s inherit_errexit

usage() {
    cat <<END
Usage: scripts/repairs.sh TREE [REPAIR]... >repairs.mbox

Prints our repairs of Linux as a mailbox for git am, made from the kernel source in TREE, which is
only read. By default it takes all the files in repairs/, in order.

A repair is a commit message, a line of three dashes, and these edits:

  file PATH        edit this file of the tree
  after FUNCTION   go to just after this function
  in FUNCTION      go to the start of this function
  at TEXT          go on to the only line in the rest of the function that has this text
  =TEXT            keep the line, which must begin with this text after its indentation
  -TEXT            delete the line, likewise; with no text, either stands for a blank line
  +LINE            add this line

Exit status: 0 the mailbox is whole, 2 nothing was printed.
END
}

say() { echo "${0##*/}: $*" >&2; }
die() { say "$@" && exit 2; }

# The edits work on `lines`, the text of $path. They have come to line `here`, counted from 0, in
# the function $within, whose closing brace is line `end`.

does_not_fit() {
    die "$repair:$number: $tree/$path $1. This repair does not fit that tree: \
change its edits, or name the other repairs without it"
}

open_file() {
    path=$1 here=0 end=-1 within='no function'
    [[ $path =~ ^[[:alnum:]_-]+(/[[:alnum:]_][[:alnum:]_.-]*)*$ ]] ||
        die "$repair:$number: '$path' is no path from a tree's root"
    [[ -f $scratch/$path ]] || does_not_fit "is missing"
    mapfile -t lines <"$scratch/$path"
}

save_file() {
    [[ ! $path ]] || printf '%s\n' "${lines[@]}" >"$scratch/$path"
}

go_to_function() {
    local definition="^([a-z].*[ *])?$1\\([^;]*$"
    [[ $1 =~ ^[[:alnum:]_]+$ ]] || die "$repair:$number: '$1' is no function's name"
    within="$1()"
    for ((here = 0; here < ${#lines[@]}; here++)); do
        [[ ${lines[here]} == *"$1("* && ${lines[here]} =~ $definition ]] || continue
        for ((end = here; end < ${#lines[@]}; end++)); do
            [[ ${lines[end]} != '}' ]] || return 0
        done
    done
    does_not_fit "does not define $within"
}

go_to_text() {
    local at found=()
    for ((at = here; at <= end; at++)); do
        [[ ${lines[at]} != *"$1"* ]] || found+=("$at")
    done
    ((${#found[@]})) || does_not_fit "has no '$1' in $within"
    ((${#found[@]} == 1)) || does_not_fit "has '$1' ${#found[@]} times in $within"
    here=${found[0]}
}

expect_line() {
    local code
    read -r code <<<"${lines[here]:-}"
    [[ $code == "$1"* && ($1 || ! $code) ]] || does_not_fit "has '$code' in $within, in place of '$1'"
}

# splice COUNT [LINE]: replaces so many lines, and goes on after the new one.
splice() {
    lines=("${lines[@]:0:here}" "${@:2}" "${lines[@]:here+$1}")
    here=$((here + $# - 1)) end=$((end + $# - 1 - $1))
}

edit() {
    [[ $path || ! $1 || $1 == 'file '* ]] || die "$repair:$number: the first edit must be 'file PATH'"
    case $1 in
    '') ;;
    'file '*) save_file && open_file "${1#* }" ;;
    'after '*) go_to_function "${1#* }" && here=$((end + 1)) ;;
    'in '*) go_to_function "${1#* }" ;;
    'at '*) go_to_text "${1#* }" ;;
    =*) expect_line "${1:1}" && here=$((here + 1)) ;;
    -*) expect_line "${1:1}" && splice 1 ;;
    +*) splice 0 "${1:1}" ;;
    *) die "$repair:$number: ${1@Q} is no edit; see --help" ;;
    esac
}

# The repair, without what an editor may add: a byte-order mark, and blanks at the ends of lines.
text_of() { sed '1s/^\xef\xbb\xbf//; s/[[:space:]]*$//' "$1" && echo; }
edits_of() { text_of "$1" | sed '1,/^---$/d'; }
paths_of() { edits_of "$1" | sed -n 's/^file //p'; }

# Whether the files have all the lines that the repair adds.
is_in_tree() {
    local added paths
    added=$(edits_of "$repair" | sed -n 's/^+\(.\)/\1/p')
    mapfile -t paths < <(paths_of "$repair")
    [[ $added && $(grep -cvxFf <(cd "$scratch" && cat -- "${paths[@]}" 2>/dev/null) <<<"$added") == 0 ]]
}

commit_repair() {
    local message line path='' lines here end within
    message=$(text_of "$repair" | sed '/^---$/,$d')
    number=$(text_of "$repair" | sed -n '/^---$/=' | sed -n 1p)
    while IFS= read -r line; do
        number=$((number + 1))
        edit "$line"
    done < <(edits_of "$repair")
    save_file
    git -C "$scratch" diff --quiet && die "$repair changes nothing"
    git -C "$scratch" commit --quiet --all --message "$message"
}

case ${1:-} in
-h | --help) usage && exit ;;
'' | -*) usage >&2 && exit 2 ;;
esac
tree=${1%/} && shift
[[ -d $tree/drivers ]] || die "$tree is not the root of a kernel tree: it has no folder drivers"
(($#)) || set -- "$(realpath --relative-base=. "$(dirname "${BASH_SOURCE[0]}")/../repairs")"/*.txt

# shellcheck source=scripts/own-git.sh
source "$(dirname "${BASH_SOURCE[0]}")/own-git.sh"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 2' ERR

for repair; do
    [[ -f $repair && $(paths_of "$repair") ]] || die "$repair is no repair: it needs a message, ---, and 'file PATH'"
    while read -r path; do
        [[ $path == *..* || ! -f $tree/$path ]] || install -D -m 644 "$tree/$path" "$scratch/$path"
    done < <(paths_of "$repair")
done
git -C "$scratch" init --quiet
git -C "$scratch" add .
git -C "$scratch" commit --quiet --allow-empty --message "The user's tree"
base=$(git -C "$scratch" rev-parse HEAD)

for repair; do
    if is_in_tree; then say "$tree has $repair already, so it is left out"; else commit_repair; fi
done
[[ $(git -C "$scratch" rev-parse HEAD) != "$base" ]] || die "there is nothing left to repair"
git -C "$scratch" format-patch --stdout --zero-commit --no-signature "$base"
