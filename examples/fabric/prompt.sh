# shellcheck shell=bash disable=SC2154 # fabric.sh sets hosts.
# Starts OpenSM, and runs what is typed. `fabric.sh --shell` runs this job.
start_opensm "${hosts[0]}"
echo "The hosts are ${hosts[*]}, from 10.0.0.1 up, and OpenSM runs on ${hosts[0]}. Try:"
echo "  shell ${hosts[0]}    on ${hosts[-1]} ibstat    cut_link ${hosts[-1]} s1    restore_link ${hosts[-1]} s1"
echo "Outside a guest's shell, Ctrl-D or Ctrl-C stops all the guests."
while read -erp 'fabric> ' line && [[ $line != exit ]]; do
    history -s "$line"
    # In a subshell, so that a slip of the keys does not end the job.
    (eval "$line") || true
done
