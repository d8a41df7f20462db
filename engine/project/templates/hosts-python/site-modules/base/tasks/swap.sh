#!/bin/sh
set -eu
file=$PT_root/swapfile fstab=$PT_root/etc/fstab made=false

mkdir -p "$PT_root/etc"
if [ ! -e "$file" ]; then
  (umask 077; dd if=/dev/zero of="$file.new" bs=1M count="$PT_megabytes" status=none)
  mkswap "$file.new" >&2
  mv "$file.new" "$file"
  made=true
fi
swapon --show=NAME --noheadings | grep -qxF "$file" || swapon "$file"
cut -d' ' -f1 "$fstab" 2>/dev/null | grep -qxF "$file" || printf '\n%s none swap sw 0 0\n' "$file" >> "$fstab"
echo "{\"made\": $made}"
