#!/usr/bin/env bash
# Boots Debian's kernels on the emulated card, under software emulation and with no guest network.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

need_packages gcc git libc6-dev xz-utils debian-archive-keyring tshark
scripts/fetch-linux.sh
cargo test --test vm -- --ignored --test-threads 2
