# shellcheck shell=bash
# OpenSM is restarted under a waiting mckey. IPoIB joins again and mckey does not: its table entry
# stays right, and nothing arrives.
group=ff12:4001:ffff::a:a0a

start_opensm a
on b 'mckey -m 224.10.10.10 -b 10.0.0.2 -C 10 >/dev/console 2>&1 &'
until_card " b .*write .*$group, QPs 0x"

on a 'killall opensm; while pidof opensm >/dev/null; do usleep 100000; done'
start_opensm a
for host in a b; do until_card " $host +join ff12:401b:ffff::ffff:ffff .*MLID" 2; done
until_on a ping -c 1 -w 2 10.0.0.2

until_on a mckey -m 224.10.10.10 -b 10.0.0.1 -C 10 -s
until_card " b +packets from a for $group are lost: switch \S+ does not forward"
until_logged b 'mckey: event: RDMA_CM_EVENT_MULTICAST_ERROR'
on b 'pidof mckey >/dev/null'
echo "mckey has had its error and still waits, and the switch does not forward its group"
