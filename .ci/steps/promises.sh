#!/usr/bin/env bash
# Holds the two promises against the release, which is built from git history: programs written
# against it keep working, and what users stored with it still opens.
set -euo pipefail

release=6608247
semver_checks=0.51.0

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

# cargo-semver-checks does not compare the types of arguments and results. The compiler does, on
# the release's own tests of its public API.
signatures() {
    local user=$released/user
    mkdir -p "$user"
    cp Cargo.lock "$user"
    cat >"$user/Cargo.toml" <<EOF
workspace = {}
package = { name = "released-tests", edition = "2024" }
test = [
    { name = "card", path = "../source/hw-model/tests/card/main.rs" },
    { name = "host", path = "../source/tests/host/main.rs" },
    { name = "allocations", path = "../source/tests/allocations.rs" },
]

[dependencies]
mgm-emu = { path = "$PWD", default-features = false }
mgm-hw-model = { path = "$PWD/hw-model" }
proptest = { version = "1", default-features = false, features = ["std"] }
zerocopy = "0.8"

[lints.rust]
warnings = "allow"
EOF
    cargo check --quiet --tests --manifest-path "$user/Cargo.toml"
}

# Without a release type, a version of 0.2 would excuse every break.
semver() {
    [[ $(cargo semver-checks --version 2>/dev/null) == *" $semver_checks" ]] ||
        cargo install --quiet --debug --locked --config profile.dev.debug=false \
            --config 'profile.dev.package."*".opt-level=0' "cargo-semver-checks@$semver_checks"
    cargo semver-checks --workspace --baseline-root "$released/source" --release-type minor
}

# Name some of the parts to run only those.
(($#)) || set -- behaviour signatures semver
for part in "$@"; do
    "$part"
done
