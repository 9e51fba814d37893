#!/bin/sh
# Uses every port of a ConnectX with MSI-X and with INTx, and unloads its drivers.
set -ex

use_infiniband() {
    two-qps >"$1.two-qps"
    mcast >"$1.loopback" <<END
noloop n
attach n ff12::1
attach a ff12::1
send ff12::1 n
send ff12::1 a
flush a
END
    pingpong --ib-port "$(ibv_devinfo | awk '/port:/ { port = $2 } /link_layer.*Infini/ { print port; exit }')" \
        --iters 50 --rx-depth 8 --events >"$1.pingpong"
}

# In a namespace of its own, the second port can be reached only by the cable.
use_cable() {
    ip netns add far
    ip link set eth1 netns far
    ip address add 10.0.0.1/24 dev eth0
    ip link add link eth0 name vlan up type vlan id 5
    ip address add fd00::1/64 dev vlan nodad
    ip -n far -batch - <<END
link set eth1 up
address add 10.0.0.2/24 dev eth1
link add link eth1 name vlan up type vlan id 5
address add fd00::2/64 dev vlan nodad
END
    for address in 10.0.0.2 fd00::2; do
        ping -c 1 -w 60 $address
        ip netns exec far nc -l -p 9 -e sh -c 'cat >/tmp/received' &
        until nc $address 9 </modules/mlx4_en.ko >/dev/null; do usleep 100000; done
        until cmp -s /tmp/received /modules/mlx4_en.ko; do usleep 100000; done
    done
    ethtool -S eth0 | grep ' tso_packets' >"$1.large-sends"
    ip netns exec far ip link set eth1 netns 1
    ip netns del far
}

for interrupts in 1 0; do
    [ $interrupts = 1 ] || reload msi_x=0
    ports-up
    [ ! -e /sys/class/net/eth0 ] || frames 01:00:5e:00:00:63 02:00:00:00:00:63
    if [ -e /sys/class/net/eth1 ]; then use_cable $interrupts; else use_infiniband $interrupts; fi
    grep mlx4 /proc/interrupts >$interrupts.interrupts
done
rmmod mlx4_ib mlx4_en mlx4_core
cat /proc/sys/kernel/tainted >tainted
dmesg -r >kernel.log
