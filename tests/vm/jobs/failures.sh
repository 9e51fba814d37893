# shellcheck shell=bash
# First the SA has no broadcast group. Then it has, and a's card fails every write to its table.
on a 'echo "Default=0x7fff : ALL=full;" >/tmp/partitions'
on a 'opensm -f /var/log/opensm.log -d2 -P /tmp/partitions >/dev/null 2>&1 &'
until_on b "dmesg | grep 'join failed.*-22'"
until_on a "grep 'ERR 1B' /var/log/opensm.log"
on b dmesg >refused.dmesg
on a cat /var/log/opensm.log >refused.opensm

on a 'killall opensm; while pidof opensm >/dev/null; do usleep 100000; done; dmesg -c >/dev/null'
on a 'opensm -f /var/log/opensm.log -d2 >/dev/null 2>&1 &'
until_on a "dmesg | grep \"couldn't attach QP\""
on a dmesg >attach.dmesg
