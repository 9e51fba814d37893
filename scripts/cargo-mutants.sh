#!/usr/bin/env bash
# Mutation-tests the core with cargo-mutants, and writes the results to mutants.out.PART.
#
#     scripts/cargo-mutants.sh card|host [CARGO-MUTANTS-FLAG...]
#
# It edits the working tree as it goes, so commit first. Each part builds only the test binary
# that covers it.
set -euo pipefail
cd "$(dirname "$0")/.."

part=${1:-}
case $part in
card)
    selection=(--package mgm-hw-model --cargo-arg=--test=card)
    selection+=(--file 'hw-model/src/{table,chain,firmware,receive}.rs')
    ;;
host)
    selection=(--package mgm-emu --no-default-features --cargo-arg=--test=host)
    selection+=(--file src/driver/mthca.rs --file 'src/judge/*.rs' --exclude-re '\bjudge_table\b')
    ;;
*)
    echo "usage: $0 card|host [CARGO-MUTANTS-FLAG...]" >&2
    exit 2
    ;;
esac
shift

export CARGO_PROFILE_DEV_DEBUG=false CARGO_TARGET_DIR=target/mutants
export PROPTEST_MAX_SHRINK_ITERS=0 RUST_BACKTRACE=0
# A mutant's endless walk can allocate without end.
ulimit -v $((4 << 20))
exec nice -n 5 cargo mutants --in-place --timeout 20 --output "mutants.out.$part" "${selection[@]}" "$@"
