# Runs "$@" as a child of process 1 of new network, mount and pid namespaces.
# Nothing done here is seen outside them, and all of it ends with the command.
set -eu

for dir in /run /var/lib /var/log; do
  mount -t tmpfs none "$dir"
done
mount --make-rshared /
export TMPDIR=/run/tmp
mkdir "$TMPDIR"

# The kubelet sets these for the whole machine, unless it finds them set.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  path=/proc/sys/${setting%=*}
  [ -e "$path" ] || continue
  copy=$(mktemp)
  echo "${setting#*=}" >"$copy"
  mount --bind "$copy" "$path"
done

ip link set lo up
ip link add node type bridge
ip address add "$BERTH_E2E_ISOLATED/24" dev node
ip link set node up

# Not exec: process 1 has to reap what containerd leaves behind.
"$@"
exit
