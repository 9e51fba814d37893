#!/usr/bin/env bash
# Compares the SA with real OpenSM under ibsim, and has tshark decode a capture.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

need_packages opensm ibsim-utils libibumad-dev tshark gcc
cargo test --test subnet -- --ignored --nocapture
