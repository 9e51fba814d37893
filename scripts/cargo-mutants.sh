#!/usr/bin/env bash
# Mutation-tests the core with cargo-mutants, and writes the results to mutants.out.PART.
#
#     scripts/cargo-mutants.sh card|host|dump [CARGO-MUTANTS-FLAG...]
#
# It edits the working tree as it goes, so commit first. Each part builds only the tests
# that cover it. `host` and `dump` share `read_while`, whose mutants need to die in only one.
set -euo pipefail
cd "$(dirname "$0")/.."

part=${1:-}
case $part in
card)
    selection=(--package mgm-hw-model --cargo-arg=--tests)
    selection+=(--file 'hw-model/src/{table,chain,firmware,receive,layout/entry}.rs')
    ;;
host)
    selection=(--package mgm-emu --no-default-features --cargo-arg=--lib --cargo-arg=--test=host)
    selection+=(--file src/driver/mthca.rs --file 'src/judge/*.rs' --exclude-re judge_table)
    ;;
dump)
    selection=(--package mgm-emu --cargo-arg=--test=log --file 'src/judge/*.rs')
    selection+=(--re 'judge_table|read_while' --cargo-test-arg=table::)
    ;;
*)
    echo "usage: $0 card|host|dump [CARGO-MUTANTS-FLAG...]" >&2
    exit 2
    ;;
esac
shift

export CARGO_PROFILE_DEV_DEBUG=false CARGO_TARGET_DIR=target/mutants
export PROPTEST_MAX_SHRINK_ITERS=0 RUST_BACKTRACE=0
# A mutant's endless walk can allocate without end.
ulimit -v $((4 << 20))
exec nice -n 5 cargo mutants --in-place --timeout 20 --output "mutants.out.$part" "${selection[@]}" "$@"
