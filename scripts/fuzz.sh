#!/usr/bin/env bash
# Starts or resumes a campaign that uses every core and carries on past findings.
# docs/fuzzing.md has the settings.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")

target=${1:-}
if [[ ! -f $root/fuzz/fuzz_targets/$target.rs ]]; then
    echo "usage: scripts/fuzz.sh TARGET [LIBFUZZER FLAG]..." >&2
    echo "targets: $(basename -s .rs "$root"/fuzz/fuzz_targets/*.rs | xargs)" >&2
    exit 2
fi
shift
if ! cargo +nightly fuzz --version >/dev/null 2>&1; then
    echo "error: this needs: rustup toolchain install nightly && cargo install cargo-fuzz" >&2
    exit 2
fi

state=${MGM_CAMPAIGN:-$root/fuzz}
corpus=$state/corpus/$target
artifacts=$state/artifacts/$target
mkdir -p "$corpus" "$artifacts"
# The two targets of calls have one input format, and so one set of seeds.
format=${target/c_driver/attach_detach}
flags=(-fork="$(nproc)" -ignore_crashes=1 -timeout=20 -artifact_prefix="$artifacts/")
[[ -f $root/fuzz/dictionaries/$format.dict ]] && flags+=(-dict="$root/fuzz/dictionaries/$format.dict")

sanitizer=${MGM_SANITIZER:-address}
builds=$root/fuzz/target
[[ $sanitizer == address ]] || builds+=/$sanitizer
cargo +nightly fuzz build --fuzz-dir "$root/fuzz" --sanitizer "$sanitizer" --target-dir "$builds" "$target"

# A job that is killed leaves its compiled driver behind.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
binary=$builds/$(rustc -vV | sed -n 's/^host: //p')/release/$target
status=0
TMPDIR=$scratch MGM_FINDINGS=$artifacts \
    "$binary" "${flags[@]}" "$@" "$corpus" "$root/fuzz/seeds/$format" || status=$?

count=$(find "$artifacts" -type f ! -name 'slow-unit-*' | wc -l)
echo "artifacts in $artifacts: $count"
((count == 0)) || exit 1
# libFuzzer gives 72 for Ctrl-C, which is how a campaign usually ends.
exit $((status == 72 ? 0 : status))
