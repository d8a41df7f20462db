#!/bin/sh
set -eu
case $PT_agent in consul) export PT_flag=-config-dir ;; nomad) export PT_flag=-config ;; esac
config=$PT_root/etc/$PT_agent.d/$PT_agent.hcl
unit=$PT_root/etc/systemd/system/$PT_agent.service
started=$PT_root/var/lib/$PT_agent.started

# Each {{ name }} becomes that parameter.
render() {
  mkdir -p "${2%/*}"
  awk '{
    rest = $0; line = ""
    while (match(rest, /[{][{] [a-z]+ [}][}]/)) {
      line = line substr(rest, 1, RSTART - 1) ENVIRON["PT_" substr(rest, RSTART + 3, RLENGTH - 6)]
      rest = substr(rest, RSTART + RLENGTH)
    }
    print line rest
  }' "$PT__installdir/agent/files/$1" > "$2.new"
  chmod "$3" "$2.new"
  mv "$2.new" "$2"
}
render "$PT_agent.hcl" "$config" 640
render agent.service "$unit" 644

sums=$(sha256sum "$PT_root/usr/local/bin/$PT_agent" "$config" "$unit")
if [ "$sums" = "$(cat "$started" 2>/dev/null)" ] && systemctl is-active --quiet "$PT_agent"; then
  echo '{"restarted": false}'
  exit
fi
systemctl daemon-reload
systemctl enable "$PT_agent"
systemctl restart "$PT_agent"
mkdir -p "${started%/*}"
echo "$sums" > "$started"
echo '{"restarted": true}'
