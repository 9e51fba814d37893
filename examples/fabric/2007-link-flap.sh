# shellcheck shell=bash
# The incident of 2007, on two-switches.mgm: the link between the switches drops for longer than a
# sweep. The SA forgets the ports behind it, whose own links never went down.
broadcast=ff12:401b:ffff::ffff:ffff

b_answers_a_broadcast() { until_on a "ping -c 2 -w 3 10.0.0.255 | grep 'from 10.0.0.2'"; }
sa_knows_nodes() { until_on a "[ \$(saquery NR | grep -c NodeRecord) = $1 ]"; }
flap() {
    cut_link near far
    sa_knows_nodes 2
    restore_link near far
    sa_knows_nodes 5
}

on a 'echo no_clients_rereg TRUE >/tmp/opensm.conf'
start_opensm a -F /tmp/opensm.conf
b_answers_a_broadcast

# The failure: b's table still has the group, and nothing arrives. Which switch stops the packet
# depends on how far OpenSM's sweep had come when the link returned.
flap
on a 'ping 10.0.0.255 >/dev/null 2>&1 &'
until_card " b +packets from a for $broadcast are lost: switch "
on a "killall ping; ! ping -c 2 -w 3 10.0.0.255 | grep 'from 10.0.0.2'"
echo "without client reregister, b misses the broadcasts"

# The fix: when the SM finds a port again, it tells the host to register again.
# OpenSM reads its options anew at each full sweep.
on a 'echo no_clients_rereg FALSE >/tmp/opensm.conf'
flap
b_answers_a_broadcast
echo "with client reregister, b answers again"
