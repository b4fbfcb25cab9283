#!/bin/sh
# Usage: unpack-arm64.sh DIR
# Unpacks Debian 12's arm64 kernel into DIR, with the programs that a guest needs and their libraries. It installs nothing.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/cache/archives/partial" "$work/parts"
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm main" >"$work/sources.list"
: >"$work/status"
apt() {
  apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true \
    -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts="$work/parts" -o Dir::State::Lists="$work/lists" \
    -o Dir::State::status="$work/status" -o Dir::Cache="$work/cache" "$@"
}
apt update
apt install --download-only --no-install-recommends busybox-static coreutils dash dbus findutils git grep libc-bin linux-image-cloud-arm64 \
  sed systemd util-linux
# Some packages put their files in /bin and /lib, and some under /usr.
mkdir -p "$work/tree/usr/bin" "$work/tree/usr/lib"
for dir in bin lib; do ln -s usr/$dir "$work/tree/$dir"; done
for package in "$work"/cache/archives/*.deb; do
  dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$work/tree"
done
mkdir -p "$(dirname "$1")"
mv "$work/tree" "$1"
