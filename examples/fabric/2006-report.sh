# shellcheck shell=bash disable=SC2154 # fabric.sh sets hosts.
# The report of August 2006: two QPs of one card join 224.10.10.10, and another host sends to it.
receiver=${hosts[0]} sender=${hosts[1]}
start_opensm "$receiver"

for number in 1 2; do
    on "$receiver" "mckey -m 224.10.10.10 -b 10.0.0.1 -C 1000 >receiver$number 2>&1 &"
done
until_card " $receiver .*write .*:a0a, QPs 0x\S+ 0x"
on "$sender" mckey -m 224.10.10.10 -b 10.0.0.2 -C 1000 -s

# A receiver ends only when it has had all of its packets.
for number in 1 2; do
    until_on "$receiver" "grep 'return status' receiver$number"
    on "$receiver" "grep -q 'return status 0' receiver$number"
    echo "receiver $number got 1000 of 1000 packets"
done
