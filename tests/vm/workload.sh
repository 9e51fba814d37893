#!/bin/sh
# Ordinary commands under a trace, with chains and promiscuous QPs. It leaves the table as traced.
set -ex
change() { ip "$@" && usleep 300000; }

kprobe-trace.sh start
reload
change link set eth0 up
for last in 1 2 3; do change maddr add 01:00:5e:00:bb:0$last dev eth0; done
verbs attach a ff12::1
verbs noloop b
verbs attach b ff12::1
change link set eth0 allmulticast on
change link add link eth0 name station up address 02:00:00:00:00:01 type macvlan
verbs attach a ff12::2
change link set eth0 promisc on
change link set eth0 promisc off allmulticast off
change maddr del 01:00:5e:00:bb:02 dev eth0
verbs detach a ff12::1
change link set eth0 down
kprobe-trace.sh stop >guest.trace
