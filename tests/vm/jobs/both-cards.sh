# shellcheck shell=bash
# OpenSM runs on a ConnectX, and IPoIB and mckey go both ways between that and an InfiniHost.
start_opensm a
on b ibnetdiscover >topology
until_on a ping -c 1 -w 2 10.0.0.2
until_on b "ping -c 2 -w 3 224.0.0.1 | grep 'from 10.0.0.1'"

listen() {
    on "$1" "mckey -m 224.10.10.$2 -b 10.0.0.$2 -C 100 >received 2>&1 &"
    until_card " $1 .*write .*:a0$2, QPs 0x"
    on "$3" mckey -m "224.10.10.$2" -b "10.0.0.$4" -C 100 -s
    until_on "$1" "grep 'return status' received"
    on "$1" cat received >"$1.received"
}
listen a 1 b 2
listen b 2 a 1
