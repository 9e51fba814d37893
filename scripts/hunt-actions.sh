# shellcheck shell=bash disable=SC2154,SC2034 # hunt.sh sets and uses the variables.
# The ordinary actions of a hunt, each one line of the guest's shell.

# Addresses that nobody joins, so that a check also sees frames that should not arrive.
strangers=(01:00:5e:00:00:63 02:00:00:00:00:63)

# pick WORD...: sets `picked` to one of them. Bash's own numbers differ between its versions.
pick() {
    random=$(((random * 1103515245 + 12345) % 2147483648))
    picked=${*:1 + (random >> 8) % $#:1}
}

# Sets `action`. A template that stands twice is twice as likely, and each {a|b} is a choice.
choose_action() {
    local templates=() choices
    ((${#interfaces[@]} == 0)) || templates+=(
        'ip link set PORT down; ip link set PORT up'
        'ip link set PORT down; ip link set PORT up'
        'ip link set PORT {down|up|up}'
        'ip link set PORT allmulticast {on|on|off}'
        'ip link set PORT allmulticast {on|on|off}'
        'ip link set PORT promisc {on|off|off}'
        'ip link set PORT mtu {1500|4000}'
        'ip link set PORT address 02:00:00:00:NUMBER:0{1|2}'
        'ip maddr {add|add|del} 01:00:5e:00:bb:0{1|2|3} dev PORT'
        'ip maddr {add|add|del} 01:00:5e:00:bb:0{1|2|3} dev PORT'
        'ip address {add|del} 2001:db8:NUMBER::{1|2}/64 dev PORT'
        'ip address {add|del} 239.1.NUMBER.{1|2}/32 dev PORT autojoin'
        'ip link add link PORT name PORT.5 up type vlan id 5'
        'ip link add link PORT name PORTm up address 02:00:00:01:NUMBER:0{1|2} type macvlan'
        'ip link set PORT{.5|m} {allmulticast on|allmulticast off|promisc on|promisc off|down|up}'
        'ip link del PORT{.5|m}'
        'ethtool -L PORT rx {1|2} tx {1|2}'
        'ethtool -G PORT rx {256|1024}'
        'reload mlx4_en; ports-up'
    )
    [[ $ports != *ib* ]] || templates+=(
        'verbs attach {a|b} ff12::{1|2|3} {0xc001|0xc001|0xc001|0xc002}'
        'verbs attach {a|b} ff12::{1|2|3} {0xc001|0xc001|0xc001|0xc002}'
        'verbs attach {a|b} ff12::{1|2|3} 0xc001'
        'verbs detach {a|b} ff12::{1|2|3} {0xc001|0xc001|0xc001|0xc002}'
        'verbs detach {a|b} ff12::{1|2|3} 0xc001'
        'verbs destroy {a|b}'
        '{verbs exit|reload mlx4_ib}'
    )
    pick "${templates[@]}" && action=$picked
    pick "${interfaces[@]}" "${interfaces[0]:-}"
    action=${action//PORT/$picked} && action=${action//NUMBER/1${picked#eth}}
    while [[ $action =~ \{([^}]*)\} ]]; do
        IFS='|' read -ra choices <<<"${BASH_REMATCH[1]}"
        pick "${choices[@]}" && action=${action/"${BASH_REMATCH[0]}"/$picked}
    done
}
