#!/usr/bin/env bash
# Holds the two promises against the release, which is built from git history: programs written
# against it keep working, and what users stored with it still opens.
set -euo pipefail

release=6608247
releases=("$release" ac4515d)

export CARGO_TARGET_DIR=$PWD/target
released=$CARGO_TARGET_DIR/released/$release

# It needs a target folder of its own: cargo would take its crates for this tree's.
if [[ ! -x $released/bin/mgm ]]; then
    mkdir -p "$released/source"
    git archive "$release" | tar -x -C "$released/source"
    cargo install --quiet --debug --locked --path "$released/source" --root "$released" \
        --target-dir "$released/target" --config profile.dev.debug=false
fi

behaviour() {
    MGM_RELEASED=$released cargo test --test promises -- --ignored
}

# The Rust that each release's manual and API documentation show still compiles, and passes.
examples() {
    local user=$CARGO_TARGET_DIR/released/user each
    mkdir -p "$user/src"
    cp Cargo.lock "$user"
    cat >"$user/Cargo.toml" <<EOF
workspace = {}
package = { name = "released-examples", edition = "2024" }

[dependencies]
mgm-emu = { path = "$PWD", default-features = false }
mgm-hw-model = { path = "$PWD/hw-model" }
EOF
    for each in "${releases[@]}"; do
        git grep -h '' "$each" -- README.md docs | sed -n '/^```rust/,/^```/p'
        git grep -hE '^\s*//[/!]' "$each" -- src hw-model/src | sed -E 's,^\s*//[/!] ?,,'
    done >"$user/src/examples.md"
    echo '#![doc = include_str!("examples.md")]' >"$user/src/lib.rs"
    cargo test --quiet --doc --manifest-path "$user/Cargo.toml" | tee "$user/results"
    grep -q '^test result: ok\. [1-9]' "$user/results"
}

# Name some of the parts to run only those.
(($#)) || set -- behaviour examples
for part in "$@"; do
    "$part"
done
