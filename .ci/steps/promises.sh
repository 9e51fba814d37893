#!/usr/bin/env bash
# Holds the two promises against each release, which is built from git history: programs written
# against it keep working, and what users stored with it still opens.
set -euo pipefail

releases=(6608247 ac4515d)
export CARGO_TARGET_DIR=$PWD/target

# build_release COMMIT NUMBER: it shares this tree's compiled dependencies. Cargo would take its own two
# crates for another version's, so a setting of no consequence differs for each.
build_release() {
    local released=$CARGO_TARGET_DIR/released/$1 crate settings=()
    [[ -x $released/bin/mgm ]] && return
    mkdir -p "$released/source"
    git archive "$1" | tar -xm -C "$released/source"
    for crate in mgm-emu mgm-hw-model; do
        settings+=("--config=profile.dev.package.$crate."{debug=false,incremental=false,codegen-units=$((8 + $2))})
    done
    cargo install --quiet --debug --locked --path "$released/source" --root "$released" "${settings[@]}"
}

behaviour() {
    local each
    for each in "${!releases[@]}"; do build_release "${releases[each]}" "$each"; done
    scripts/fetch-linux.sh
    cargo test --test promises -- --ignored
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
    # shellcheck disable=SC2016 # The backticks are Markdown's.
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
