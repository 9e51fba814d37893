# shellcheck shell=bash
# Keeps git, in a script's own repository, away from the user's repository, settings and name.

command -v git >/dev/null || die "git is needed, and is not installed"
unset "${!GIT_@}"
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 XDG_CONFIG_HOME=/dev/null
export GIT_{AUTHOR,COMMITTER}_NAME=mgm GIT_{AUTHOR,COMMITTER}_EMAIL=mgm@mgm.invalid
