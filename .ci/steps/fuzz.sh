#!/usr/bin/env bash
# Lints the fuzz crate, fuzzes each target for fixed runs from a fixed seed, and plants defects to
# be found. Nothing here is bound by the clock, so a slow machine does the same work.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

need_packages clang g++
cargo +nightly --version >/dev/null 2>&1 || rustup toolchain install nightly --profile minimal
cargo fuzz --version >/dev/null 2>&1 || cargo install cargo-fuzz --locked --debug

cargo fmt --manifest-path fuzz/Cargo.toml --check
cargo clippy --manifest-path fuzz/Cargo.toml --locked --all-targets -- -D warnings
# These runs are short, so a quicker build gains more than slower code loses.
export CARGO_PROFILE_RELEASE_OPT_LEVEL=1
cargo +nightly fuzz build

scratch=$(mktemp -d)
output=$scratch/output
trap 'rm -rf "$scratch"' EXIT

# Runs a target from its seeds alone, into $output. libFuzzer would reload the corpus each second.
fuzz() {
    local format=${1/c_driver/attach_detach} flags=(-seed=1 -runs=20000 -reload=0 -timeout=20)
    [[ -f fuzz/dictionaries/$format.dict ]] && flags+=(-dict="fuzz/dictionaries/$format.dict")
    cargo +nightly fuzz run "$1" "$(mktemp -d -p "$scratch")" "fuzz/seeds/$format" -- \
        "${flags[@]}" -artifact_prefix="$scratch/" >"$output" 2>&1
}

fail() {
    tail -n 200 "$output"
    echo "error: $1" >&2
    exit 1
}

passes() {
    MGM_FAULTS=1 fuzz "$1" || fail "the target $1 failed"
    echo "$1: $(grep '^Done' "$output")"
}

# This one takes as long as the others together, so it runs beside them.
output=$scratch/log-output passes log &
slowest=$!
for target in $(cargo fuzz list | grep -vx log); do
    passes "$target"
done

scripts/fetch-linux.sh
linux=target/linux/6.12
MGM_DRIVER=$linux fuzz c_driver || fail "c_driver failed Linux's mthca"
MGM_DRIVER=$linux MGM_BASELINE=$linux MGM_FAULTS=1 fuzz c_driver || fail "c_driver failed mthca against itself"
! MGM_DRIVER=$linux/drivers/net/ethernet/mellanox/mlx4 fuzz c_driver || fail "c_driver passed Linux's mlx4"
grep -q '^# attach-ineffective' "$output" || fail "c_driver missed that mlx4 attaches to a full group"

sed 's/>> 6/>> 5/; s/<< 6/<< 5/' examples/driver.c >"$scratch/driver.c"
export MGM_DRIVER=$scratch/driver.c
! fuzz c_driver || fail "c_driver missed a wrong shift"
grep -q '^attach 0x.* # ok: ' "$output" || fail "c_driver printed no scenario"

# A campaign's jobs are timed, so this one runs in a single process.
MGM_CAMPAIGN=$scratch scripts/fuzz.sh c_driver -fork=0 -seed=1 -runs=200 -reload=0 >"$output" 2>&1 || true
compgen -G "$scratch/artifacts/c_driver/attach-ineffective-*" >/dev/null || fail "a campaign saved no finding"

{
    echo 'static char one[1], *volatile past = one + 1;'
    sed 's/(void)lid;/if (*past) return lid;/' examples/driver.c
} >"$scratch/driver.c"
! fuzz c_driver || fail "c_driver missed a read past an array"
grep -A 4 '^The input, not shrunk' "$output" | grep -q '^device' || fail "the sanitizer's report had no scenario"

wait "$slowest"
