# Runs a command as an ordinary user who can reach no other host, and none of this one's homes, daemons or processes.
# This is PID 1 of new namespaces, as root. The arguments are the run's directory, the programs', the uid and the command.
set -eu
run=$1 programs=$2 uid=$3
shift 3

ip link set lo up
cd "$run"
mkdir -p home/suites/project
mkdir -m 1777 tmp var-tmp
git init -q --template= home/suites/project
chown -R "$uid:$uid" home/suites

# The account exists only here.
{ cat /etc/passwd && echo "suites:x:$uid:$uid::/home/suites:/bin/sh"; } >passwd
{ cat /etc/group && echo "suites:x:$uid:"; } >group
mount -n --bind passwd /etc/passwd
mount -n --bind group /etc/group
# Every sandbox shows /usr.
mount -n --bind "$programs" /usr/local
mount -n -t tmpfs -o mode=755 none /run
mount -n -t tmpfs -o mode=700 none /root
mount -n -t tmpfs -o size=1g none /dev/shm
mount -n --bind home /home
mount -n --bind tmp /tmp
# Last, since it covers the run's directory.
mount -n --bind var-tmp /var/tmp

cd /home/suites/project
setsid --wait --ctty setpriv --reuid "$uid" --regid "$uid" --clear-groups \
  env -i HOME=/home/suites USER=suites PATH=/usr/bin:/bin LANG=C.UTF-8 TERM=dumb "$@"
# The shell stays, to reap orphans.
exit
