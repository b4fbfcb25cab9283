#!/bin/sh
# Usage: dist.sh NFPM DIR
# Builds every release file into DIR. The same commit and Go version give the same bytes.
set -eu
nfpm=$1 out=$2
export CGO_ENABLED=0 LC_ALL=C TZ=UTC GOFLAGS=-buildvcs=false GOAMD64=v1 GOARM64=v8.0
export SOURCE_DATE_EPOCH="${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}"
# A commit without a tag sorts before every release.
RELEASE=${RELEASE:-$(git describe --tags --exact-match --dirty 2>/dev/null || echo "0~git$(date -d "@$SOURCE_DATE_EPOCH" +%Y%m%d.%H%M%S).$(git describe --always --dirty=.dirty --exclude '*' --abbrev=8)")}
export RELEASE="${RELEASE#v}"
umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out" "$work/files"
build() { go build -trimpath -ldflags "-s -w -buildid= -X main.stamp=$RELEASE" -o "$1" ./cmd/cordon; }

share=$work/tree/share doc=$work/tree/share/doc/cordon
mkdir -p "$share"
go run -tags dist ./cmd/cordon write-manual "$share"
gzip -9n "$share/man/man1/cordon.1"
mkdir -p "$doc"
cp -r README.md SECURITY.md LICENSE docs "$doc"
# The binary is static, so the licences of all that is in it go along.
{
  cat LICENSE
  { echo "Go $(go env GOROOT)"; go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/cordon | sort -u; } |
    while read -r name dir; do
      printf '\n\n==== %s ====\n\n' "$name"
      find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) | sort | xargs -d '\n' cat
    done
} >"$doc/copyright"

for ARCH in amd64 arm64; do
  export ARCH TREE="$work/tree"
  GOARCH=$ARCH build "$TREE/bin/cordon"
  chmod -R u=rwX,go=rX "$TREE"
  find "$TREE" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
  name=cordon_${RELEASE}_linux_$ARCH
  tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --format=ustar --transform "s|^tree|$name|" -cf "$work/files/$name.tar" tree
  gzip -9n "$work/files/$name.tar"
  for format in deb rpm; do
    "$nfpm" package --config packaging/nfpm.yaml --packager $format --target "$work/files" >/dev/null
  done
done
(cd "$work/files" && sha256sum -- * >../SHA256SUMS)
mv "$work/files"/* "$work/SHA256SUMS" "$out"
