#!/usr/bin/env bash
# Replays the real logs in the folder "$1", which are not part of the repository.
set -euo pipefail

MGM_REAL_LOGS=$(realpath "${1:?usage: logs.sh FOLDER}")
export MGM_REAL_LOGS
cargo test --test log -- --ignored real_logs
