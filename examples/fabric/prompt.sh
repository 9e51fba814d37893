# shellcheck shell=bash disable=SC2154 # fabric.sh sets hosts.
# Starts OpenSM, and runs what is typed. `fabric.sh --shell` runs this job.
start_opensm "${hosts[0]}"
echo "The hosts are ${hosts[*]}, from 10.0.0.1 up, and OpenSM runs on ${hosts[0]}. Try:"
echo "  shell ${hosts[0]}    on ${hosts[-1]} ibstat    cut_link ${hosts[-1]} s1    restore_link ${hosts[-1]} s1"
echo "Outside a guest's shell, Ctrl-C ends a command, and Ctrl-D or exit stops all the guests."
trap : INT
while true; do
    # Subshells, so that neither Ctrl-C nor a slip of the keys ends the job.
    line=$(trap 'exit 130' INT && read -erp 'fabric> ' line && echo "$line") || case $? in
    130) echo ' (the guests go on; Ctrl-D or exit stops them)' && continue ;;
    *) break ;;
    esac
    [[ $line != exit ]] || break
    history -s "$line"
    (trap 'interrupt_guest; exit 130' INT && eval "$line") || true
done
