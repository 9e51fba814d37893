#!/usr/bin/env bash
# An mgm installed from git, and one built from the packaged crates, both work outside the checkout.
set -euo pipefail
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

works() {
    cp "$root"/examples/{two-qps-one-gid.dmesg,driver.c} "$root/tests/check/heads_only.c" "$scratch"
    (
        cd "$scratch"
        "$1" replay two-qps-one-gid.dmesg >/dev/null
        "$1" check driver.c --depth 2
        "$1" check heads_only.c --depth 2 --allow attach-refused
    )
}

# Debug builds in the usual folder reuse the dependencies that the tests compiled.
export CARGO_TARGET_DIR=$root/target
unoptimised=(--config profile.dev.package.mgm-emu.opt-level=0)
cargo install --quiet --debug --locked "${unoptimised[@]}" --root "$scratch/git" \
    --git "file://$root" --rev "$(git rev-parse HEAD)" mgm-emu
works "$scratch/git/bin/mgm"

cargo package --quiet --workspace --no-verify --allow-dirty
for crate in target/package/mgm-*.crate; do
    tar -xf "$crate" -C "$scratch"
done
model=$(echo "$scratch"/mgm-hw-model-*)
cargo build --quiet "${unoptimised[@]}" --manifest-path "$scratch"/mgm-emu-*/Cargo.toml \
    --config "patch.crates-io.mgm-hw-model.path='$model'"
mv target/debug/mgm "$scratch/packaged-mgm"
works "$scratch/packaged-mgm"
