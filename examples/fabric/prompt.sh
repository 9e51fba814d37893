# shellcheck shell=bash disable=SC2154 # fabric.sh sets hosts.
# Starts OpenSM, and runs what is typed. `fabric.sh --shell` runs this job.
start_opensm "${hosts[0]}"
echo "The hosts are ${hosts[*]}, from 10.0.0.1 up, and OpenSM runs on ${hosts[0]}. Ctrl-D ends. Try:"
echo "  shell ${hosts[0]}    on ${hosts[-1]} ibstat    cut_link ${hosts[-1]} s1    restore_link ${hosts[-1]} s1"
while read -erp 'fabric> ' line; do
    history -s "$line"
    eval "$line" || true
done
