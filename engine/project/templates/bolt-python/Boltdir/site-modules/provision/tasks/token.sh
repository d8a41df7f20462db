#!/bin/sh
set -eu
umask 077
[ -s "$PT_path" ] || head -c 32 /dev/urandom | base64 > "$PT_path"
printf '{"_sensitive": {"token": "%s"}}\n' "$(cat "$PT_path")"
