#!/bin/sh
# Uses the card with MSI-X, loads the driver again to use it with INTx, and leaves it freshly loaded.
set -ex

use_card() {
    ibv_devinfo -v >"$1.devinfo"
    two-qps >"$1.two-qps"
    pingpong --iters 10 >"$1.polling"
    # Few receives, so that the queues wrap.
    pingpong --iters 50 --rx-depth 8 --events >"$1.events"
    grep mthca /proc/interrupts >"$1.interrupts"
}

use_card msi-x
mcast >keys <<END
attach a ff12::1
attach b ff12::1
attach c ff12::1
qkey b 0x1234
send ff12::1
qkey b 0xb1b
send ff12::1
flush c
send ff12::1
END
dmesg >healthy.log
ibv_rc_pingpong >reliable 2>&1 || true

rmmod ib_mthca
insmod /modules/ib_mthca.ko msi_x=0
use_card intx
rmmod ib_mthca
insmod /modules/ib_mthca.ko
cat /proc/sys/kernel/tainted >tainted
dmesg >kernel.log
