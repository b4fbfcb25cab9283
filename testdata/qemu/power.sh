#!/bin/sh
# A guest's first process. Its first boot makes records and is cut off; its second uses them.
export PATH=/tests:/usr/bin
/bin/busybox --install -s /usr/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
insmod /overlay.ko*
until test -b /dev/nvme0n1; do sleep 0.1; done
# Nothing reaches the disk unless it is synced.
echo 0 >/proc/sys/vm/dirty_writeback_centisecs
mount -o commit=3600,noauto_da_alloc /dev/nvme0n1 /home
echo

# within PROJECT SCRIPT
within() {
  (cd /home/me/$1 && exec /usr/bin/setpriv --reuid 1000 --regid 1000 --clear-groups env HOME=/home/me sh -c "$2")
}

if ! test -d /home/me; then
  for project in ended running review applied; do
    mkdir -p /home/me/$project
    echo old | tee /home/me/$project/edited >/home/me/$project/deleted
  done
  chown -R me:me /home/me
  sync
  change='echo new >edited; rm deleted; mkdir dir; echo new >dir/added'
  within applied "cordon run -q --review sh -c '$change' && cordon apply"
  within ended "cordon allow --save one.test; cordon run -q --checkpoint sh -c '$change'"
  within review "cordon run -q --review sh -c '$change'"
  within running "cordon run -q --checkpoint sh -c 'rm deleted; busybox sync .; echo kept >control; echo CUT NOW; sleep 600'"
fi

echo control: $(grep -s kept /home/me/running/control || echo lost)
echo ended: $(within ended 'cordon undo --yes >&2 && cat edited deleted; ls dir')
echo running: $(within running 'cordon undo --yes >&2 && cat deleted')
echo review: $(within review 'cordon apply >&2 && cat edited dir/added')
echo applied: $(within applied 'cat edited; cordon undo --yes >&2 && cat edited')
echo hosts: $(within ended 'cordon why --host one.test | grep -o ^allowed')
echo ALL DONE
sleep 600
