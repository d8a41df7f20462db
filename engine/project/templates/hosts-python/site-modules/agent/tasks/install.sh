#!/bin/sh
set -eu
bin=$PT_root/usr/local/bin

if CHECKPOINT_DISABLE=1 "$bin/$PT_agent" version 2>/dev/null | grep -q " v$PT_version\$"; then
  echo '{"changed": false}'
  exit
fi
case $(uname -m) in
  x86_64) arch=amd64 ;;
  aarch64) arch=arm64 ;;
  *) echo "there is no release for $(uname -m)" >&2; exit 1 ;;
esac
address=$PT_releases/$PT_agent/$PT_version archive=${PT_agent}_${PT_version}_linux_$arch.zip

mkdir -p "$bin"
work=$(mktemp -d "$bin/.download.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
curl -fsSL -o "$archive" "$address/$archive"
curl -fsSL -o sums "$address/${PT_agent}_${PT_version}_SHA256SUMS"
grep -F " $archive" sums | sha256sum -c - >&2
unzip -q "$archive" "$PT_agent"
chmod 755 "$PT_agent"
mv "$PT_agent" "$bin/"
echo '{"changed": true}'
