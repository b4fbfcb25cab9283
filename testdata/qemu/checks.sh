#!/bin/sh
# The guest's first process. It then becomes systemd, which runs this again for the second half.
export PATH=/tests:/usr/bin
groups=/sys/fs/cgroup

# check NAME PATTERN COMMAND...
check() {
  name=$1 pattern=$2
  shift 2
  out=$("$@" 2>&1 </dev/null)
  if echo "$out" | tr '\n' ' ' | grep -Eq "$pattern"; then echo "PASS $name"; else echo "FAIL $name: $out"; fi
}

# user GROUP SCRIPT, as an ordinary user in a project with the profiles below.
user() {
  sh -c 'test -z "$0" || echo $$ >$0/cgroup.procs; cd /home/me/project
    exec /usr/bin/setpriv --reuid 1000 --regid 1000 --clear-groups env HOME=/home/me XDG_RUNTIME_DIR=/run/user/1000 sh -c "$1"' "$@"
}
root() { (cd /root/project && HOME=/root sh -c "$1"); }

memory='cordon run -q -p memory probe consume 20; cordon run -q -p memory probe consume 200; echo status $?'
killed='^ok .*ran out of memory.*status 137'
cpu='cordon run -q -p cpu probe spin'
slowed='^[12]?[0-9] ok'
# An agent's defaults: what show says, and what a run then has. Three quarters of the guest's memory is under 1500 MiB.
shown="cordon show -p agent | grep 'limits\.'"
greedy="$shown; cordon run -q -p agent probe consume 1550; echo status \$?"
stopped='processes [0-9]+, [^:]* is enforced by a cgroup.*memory 1\.[45]G.* is enforced.*ran out of memory.*to raise it.*status 137 $'
modest="$shown; cordon run -q -p agent grep processes /proc/self/limits"

if [ "${1-}" = systemd ]; then
  until test -S /run/user/1000/bus && user '' 'busctl --user status org.freedesktop.systemd1' >/dev/null 2>&1; do sleep 0.2; done
  check systemd-memory "$killed" user '' "$memory"
  check systemd-memory-one-process 'survived 137 .*killed 1 of.*status 0' user '' \
    'cordon run -q -p memory sh -c "probe consume 200 & wait \$! 2>/dev/null; s=\$?; sleep 3; echo survived \$s"; echo status $?'
  check systemd-cpu "$slowed" user '' "$cpu"
  # A session's group is root's, and the jail moves from there into the user's.
  check systemd-defaults "$stopped" user '' "$greedy"
  check systemd-defaults-landlock-only "$stopped" user '' "$(echo "$greedy" | sed 's/-p agent/& --no-namespaces/g')"
  check systemd-defaults-root "$stopped" root "$greedy"
  systemctl set-property --runtime checks.service MemoryMax=1G
  check systemd-defaults-escape-nothing 'by RLIMIT_NPROC.*not enforced: .*escape .*checks.service/memory.max.*Max processes +41[0-9][0-9] ' user '' "$modest"
  check systemd-root 'cordon-[A-Z0-9]*\.scope' root "cordon run -q -p memory sh -c 'echo; sleep 100' | { read x; find $groups -name '*.scope'; killall cordon; }"
  poweroff -f
fi

/bin/busybox --install -s /usr/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 -o nsdelegate cgroup $groups
mount -t tmpfs -o mode=755 run /run
ip link set lo up
insmod /overlay.ko*
until test -b /dev/nvme0n1; do sleep 0.1; done
mount /dev/nvme0n1 /home
mkdir -m 1777 /home/tmp /dev/shm /dev/pts
mount --bind /home/tmp /tmp
mount -t devpts -o ptmxmode=666 pts /dev/pts
ln -s /proc/self/fd /dev/fd
for home in /home/me /root; do
  mkdir -p $home/project/dir $home/.config/cordon /run/user/1000
  echo old >$home/project/dir/file
  printf '%s\n' '[profile]' 'memory.limits.memory = "100M"' 'cpu.limits.cpus = 0.2' 'few.limits.processes = 30' \
    'agent.agent.commands = ["agent"]' >$home/.config/cordon/profiles.toml
done
chown -R me:me /home/me /run/user/1000
chmod 700 /run/user/1000
echo

if grep -q lsm= /proc/cmdline; then
  check disabled-refuses '^cordon: error: .*disabled.*lsm=.*status 125 $' user '' 'cordon run touch ran; echo status $?; ls ran 2>/dev/null'
  check disabled-refuses-landlock-only '^cordon: error: .*disabled.*status 125 $' user '' 'cordon run --no-namespaces touch ran; echo status $?; ls ran 2>/dev/null'
  check disabled-doctor 'FAILED +Landlock.*lsm=.*ok +seccomp.*status 125' user '' 'cordon doctor; echo status $?'
  poweroff -f
fi

if grep -q checks=guarantees /proc/cmdline; then
  user '' 'cordon doctor'
  export CORDON_TEST_BINARIES=/tests TESTS="$(cat /pattern)"
  # These rest on no feature of the kernel, and take minutes under emulation. The guest has no bash, no git for https, and no ssh.
  export SKIP='Guarantee3[145]|Guarantee20ClosedConnections|Guarantee23OnlyNamed|KeepsTheNetworkRules/(Guarantee3[14]|GitHub)'
  # The console has each result as it comes, since a guest can take an hour.
  as_user='test.test -test.v -test.parallel 3 -test.run "${TESTS:-^Test(Guarantee|NoNamespaces)}" -test.skip "$SKIP"'
  as_root='test.test -test.v -test.parallel 3 -test.run "${TESTS:-Guarantee(10|12|27)|NoNamespacesFiles}" -test.skip "$SKIP"'
  on_console() { "$@" 2>&1 | /usr/bin/grep --line-buffered -v '^=== ' | tee /dev/console | tail -n 2; }
  check guarantees-user '^ *--- .* PASS $' on_console user '' "$as_user"
  check guarantees-root '^ *--- .* PASS $' on_console root "$as_root"
  poweroff -f
fi

if grep -q checks=apparmor /proc/cmdline; then
  mount -t securityfs security /sys/kernel/security
  printf '%s\n' '#!/bin/sh' 'libraries=/opt/apparmor/usr/lib/x86_64-linux-gnu' \
    'exec $libraries/ld-linux* --library-path $libraries /opt/apparmor/usr/sbin/apparmor_parser --config-file /dev/null "$@"' >/usr/bin/apparmor_parser
  printf '%s\n' '#!/bin/sh' 'exec "$@"' >/usr/bin/sudo
  chmod +x /usr/bin/apparmor_parser /usr/bin/sudo
  # In place of Ubuntu's restriction: a program without a profile of its own can make a user namespace, and has no capability there.
  echo 'abi <abi/4.0>, profile restricted /usr/bin/env flags=(attach_disconnected) {
    userns, network, unix, signal, ptrace, mount, umount, pivot_root, / rwlk, /** rwlkm, /** pix, }' | apparmor_parser
  # Debian's kernel lacks the sysctl by which cordon knows the cause. A jail cannot mount /proc while this covers part of it.
  with_sysctl() {
    mount -t tmpfs sysctl /proc/sys/kernel
    echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
    "$@"
    umount /proc/sys/kernel
  }
  paste_hint() { with_sysctl user '' '"$PROGRAM" run true' 2>&1 | sed -n 's/^cordon: hint: .*, run: //p' | sh && echo pasted; }
  export PROGRAM="/home/me/go/it's a \"bin\" {x,y}* é/cordon"
  mkdir -p "${PROGRAM%/*}"
  cp /tests/cordon "$PROGRAM"
  chown -R me:me /home/me/go
  jail='"$PROGRAM" run -q sh -c "cat /proc/self/attr/current; ls ~/.config/cordon; busybox unshare -U true"'
  works='^cordon[-0-9a-f]* .unconfined.*No such file.*not permitted'
  check apparmor-refuses '^cordon: error: .*AppArmor.*--no-namespaces.*, run: .*status 125' with_sysctl user '' "$jail; echo status \$?"
  check apparmor-no-namespaces '^ran $' user '' '"$PROGRAM" run -q --no-namespaces echo ran'
  check apparmor-command 'pasted $' paste_hint
  check apparmor-allows "$works" user '' "$jail"
  first=$PROGRAM PROGRAM=/tests/cordon
  check apparmor-only-that-path 'status 125' user '' "$jail; echo status \$?"
  # This is the profile that the .deb installs.
  cordon doctor --apparmor 2>/dev/null >/etc/apparmor.d/cordon
  check apparmor-loads-installed '^pasted $' paste_hint
  check apparmor-allows-installed "$works" user '' "$jail"
  check apparmor-doctor 'status 0 $' user '' 'cordon doctor; echo status $?'
  PROGRAM=$first
  check apparmor-allows-both "$works" user '' "$jail"
  poweroff -f
fi

check unlimited '^ok ([3-9][0-9]|[1-9][0-9][0-9]) ok' user '' 'cordon run -q probe consume 200; cordon run -q probe spin'
check not-delegated 'not delegated to you.*status 125' user '' "$memory"
check defaults-not-delegated 'by RLIMIT_NPROC.*not enforced: .*not delegated to you +Max processes +41[0-9][0-9] ' user '' "$modest"
echo +memory +cpu +pids >$groups/cgroup.subtree_control
mkdir $groups/mine
chown -R me $groups/mine
check defaults-move-nobody 'not enforced: .*other processes would have to leave.*Max processes.* 0::/mine $' user $groups/mine \
  "$modest; cat /proc/self/cgroup"
check delegated-memory "^cordon: warning: moved .*cordon.rest.*ok .*ran out of memory.*status 137" user $groups/mine "$memory"
check delegated-cpu "$slowed" user $groups/mine/cordon.rest "$cpu"
echo +pids >$groups/mine/cgroup.subtree_control
check defaults-delegated "$stopped" user $groups/mine/cordon.rest "$greedy"
check groups-are-removed '^cordon.rest $' sh -c "ls $groups/mine | grep ^cordon"
check root-memory "$killed" root "$memory"

few="cordon run -q -p few sh -c 'for i in \$(seq 100); do sleep 100 & echo \$i; done' 2>&1 | grep -v ^cordon: | tail -2"
check processes '^(2[5-9]|3[01]) .*fork' user '' "$few"
check root-processes '^(2[5-9]|3[0-4]) .*fork' root "$few"
check proxy 'reached 127.0.0.1:8000.*ENETUNREACH.*--allow 192.0.2.7:22' user '' "(sleep 100 | probe serve :8000 >/dev/null 2>&1 &) 2>/dev/null
  until probe talk :8000 | grep -q reached; do :; done
  cordon run -q --allow a.test:8000 sh -c 'probe talk a.test:8000; probe datagram 192.0.2.7:53; probe talk 192.0.2.7:22'"
check review '^ok dir .*moved old .*dir $' user '' 'cordon run -q --review probe rename dir moved 2>/dev/null; ls; cordon apply; ls; cat moved/file; cordon undo; ls'
check review-on-tmpfs 'extended attributes.*status 125 6\.1\.|status 0 6\.12\.' root 'cordon run --review true; echo status $?; uname -r'
check learn 'read = \["~/data"\]' user '' 'touch ~/data; cordon learn cat /home/me/data'

# systemd wants the root group to itself.
until rmdir $groups/mine/cordon.rest $groups/mine 2>/dev/null; do killall probe sleep; sleep 0.1; done
exec /lib/systemd/systemd --log-level=err --show-status=no
