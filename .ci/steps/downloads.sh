#!/usr/bin/env bash
# Fetches, while the tests are being built, what the later steps need. Each of those asks again.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

need_packages cbindgen shellcheck git perl xz-utils make linux-headers-amd64 opensm ibsim-utils libibumad-dev \
    tshark gcc libc6-dev debian-archive-keyring clang g++
scripts/fetch-linux.sh
