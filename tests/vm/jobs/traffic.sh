# shellcheck shell=bash
# On two-switches.mgm: discovery, IPoIB, and mckey with two receivers and a host that has not joined.
start_opensm a
on a ibnetdiscover >topology
until_on a ping -c 1 -w 2 10.0.0.3
until_on a "ping -c 2 -w 3 224.0.0.1 | grep 'from 10.0.0.2'"

for number in 1 2; do on b "mckey -m 224.10.10.10 -b 10.0.0.2 -C 1000 >receiver$number 2>&1 &"; done
on c "printf 'attach q ff12:4001:ffff::a:a0a\\nstay\\n' | mcast >/dev/null 2>&1 &"
until_card ' b .*write .*:a0a, QPs 0x\S+ 0x'
until_card ' c .*write .*:a0a, QPs 0x'
on a mckey -m 224.10.10.10 -b 10.0.0.1 -C 1000 -s
for number in 1 2; do
    until_on b "grep 'return status' receiver$number"
    on b "cat receiver$number" >"receiver$number"
done
until_card ' b +leave .*:a0a'

# An idle send-only group is left.
on a 'ping -c 1 -w 1 239.9.9.9 >/dev/null' || true
until_card ' a +leave ff12:401b:ffff::f09:909'
