#!/bin/sh
# Usage: boot.sh KERNEL BINARIES IMAGE [OPTION...]
# KERNEL is an unpacked Debian kernel package, or what unpack-arm64.sh makes. IMAGE is a directory to build the guest in.
# The options are for the kernel's command line. TESTS is a pattern of tests to run in place of the guarantees,
# and APPARMOR is an unpacked AppArmor for the guest to have.
set -eu
here=$(dirname "$0") kernel=$1 binaries=$2 root=$3/root
mkdir -p "$root/etc/systemd/system" "$root/etc/systemd/user" "$3/bin" "$root/usr/bin" "$root/usr/lib" "$root/usr/lib64"
shift 3
if [ -d "$kernel/usr/lib/aarch64-linux-gnu" ]; then
  # Emulated pointer authentication would take most of the time.
  system=$kernel qemu='qemu-system-aarch64 -machine virt -cpu cortex-a72 -accel tcg' console=ttyAMA0
else
  # With a thread for each CPU, QEMU can hang when the guest's kernel patches itself, as it does for a first CPU limit.
  system= qemu='qemu-system-x86_64 -accel tcg,thread=single' console=ttyS0
fi
cd "$root"
mkdir proc sys dev run tmp home root var opt mnt srv tests
for dir in bin lib lib64; do ln -s usr/$dir $dir; done
cp "$system/bin/busybox" ../bin/
cp ../bin/busybox bin/
cp "$binaries"/* tests/
cp "$here/checks.sh" "$(find "$kernel/" -name 'overlay.ko*')" .
printf %s "${TESTS-}" >pattern
if [ -n "${APPARMOR-}" ]; then
  mkdir -p opt/apparmor/usr
  cp -r "$APPARMOR/usr/sbin" "$APPARMOR/usr/lib" opt/apparmor/usr
  cp -r "$APPARMOR/etc/apparmor.d" etc
fi

# libraries FILE names those that it loads. ldd cannot tell for another architecture, so there this installs them itself.
libraries() {
  if [ -z "$system" ]; then
    ldd "$1" | grep -o '/[^ ]*'
    return
  fi
  echo /lib/ld-linux-aarch64.so.1
  for name in $(readelf -d "$system$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
    for file in /usr/lib/aarch64-linux-gnu/$name /usr/lib/aarch64-linux-gnu/systemd/$name; do
      if [ -e "$system$file" ] && ! [ -e ".$file" ]; then
        install -D "$system$file" ".$file"
        (libraries "$file")
      fi
    done
  done
}

# The tests expect these to be GNU's and Debian's. Busybox fills in the rest.
for program in /lib/systemd/systemd $(for name in busctl dbus-daemon setpriv systemctl sh git cat chmod cp env find getent grep head \
  ln ls mkdir mkfifo mktemp mountpoint mv readlink rm sed setsid sleep sort stat timeout touch; do echo /usr/bin/$name; done); do
  for file in "$program" $(libraries "$program"); do
    test -e ".$file" || install -D "$system$file" ".$file"
  done
done
for name in upload-pack receive-pack; do ln -s git bin/git-$name; done
(
  cd "$system/"
  cp -r --parents usr/share/git-core/templates usr/lib/git-core/git-sh-* usr/lib/git-core/git-submodule "$root"
  cp -rL --parents usr/share/dbus-1/system.conf usr/share/dbus-1/system.d/org.freedesktop.systemd1.conf "$root"
)
cp -L --parents /usr/share/dbus-1/session.conf .
printf '%s\n' root:x:0:0::/root:/bin/sh me:x:1000:1000::/home/me:/bin/sh messagebus:x:100:100::/:/bin/sh >etc/passwd
printf '%s\n' root:x:0: me:x:1000: messagebus:x:100: >etc/group
echo 'nameserver 127.0.0.1' >etc/resolv.conf
echo '127.0.0.1 localhost a.test' >etc/hosts
echo 0123456789abcdef0123456789abcdef >etc/machine-id
echo 'hosts: files dns' >etc/nsswitch.conf
echo root:locked::::::: >etc/shadow
echo ID=test >etc/os-release

unit() {
  file=etc/systemd/$1
  shift
  printf '%s\n' '[Unit]' DefaultDependencies=no "$@" >"$file"
}
bus='--address=systemd: --nofork --nopidfile --systemd-activation'
unit system/default.target 'Wants=dbus.service user.service checks.service'
unit system/dbus.socket '[Socket]' ListenStream=/run/dbus/system_bus_socket
unit system/dbus.service Requires=dbus.socket '[Service]' "ExecStart=/usr/bin/dbus-daemon --system $bus"
unit system/user.service '[Service]' User=me Delegate=yes Type=notify Environment=XDG_RUNTIME_DIR=/run/user/1000 'ExecStart=/lib/systemd/systemd --user'
unit system/checks.service After=user.service '[Service]' StandardOutput=tty 'ExecStart=/bin/busybox sh /checks.sh systemd'
unit user/default.target Wants=dbus.service
unit user/dbus.socket '[Socket]' ListenStream=%t/bus
unit user/dbus.service Requires=dbus.socket '[Service]' "ExecStart=/usr/bin/dbus-daemon --session $bus"

# pivot_root does not work on the initramfs itself.
cat >../init <<'END'
#!/bin/busybox sh
busybox mkdir /new && busybox mount -t tmpfs -o mode=755 root /new && busybox cp -a /root/. /new
exec busybox switch_root /new /bin/busybox sh /checks.sh
END
chmod -R a+rX,u+w ..
chmod +x ../init
chmod 600 etc/shadow
cd ..
find . | cpio --quiet -o -H newc -R 0:0 >../initramfs
# Before Linux 6.6, tmpfs lacks the attributes that a review needs.
mke2fs -q -t ext4 ../disk 1G
# On a busy host the kernel's check of its timer fails, and it panics.
exec $qemu -m 2048 -smp 2 -nographic -no-reboot -nic none \
  -drive file=../disk,if=none,format=raw,id=home -device nvme,serial=home,drive=home \
  -kernel "$kernel"/boot/vmlinuz-* -initrd ../initramfs -append "console=$console quiet loglevel=1 panic=-1 no_timer_check $*" </dev/null
