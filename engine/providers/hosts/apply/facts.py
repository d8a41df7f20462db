"""The common facts of a host, under Facter's names. They come from its files and its kernel, never from a network."""

import re

from engine.model.values import Props

SCRIPT = r"""
PATH=$PATH:/usr/sbin:/sbin LC_ALL=C; export PATH LC_ALL
node=$(uname -n) || exit
exec 2>/dev/null
printf '%s\n' "node=$node" "kernel=$(uname -s)" "release=$(uname -r)" "machine=$(uname -m)" \
  "user=$(id -un)" "uid=$(id -u)" "group=$(id -gn)" "gid=$(id -g)" "cpus=$(getconf _NPROCESSORS_ONLN || nproc)" \
  "debian=$(cat /etc/debian_version)" "timezone=$(date +%Z)"
cat /etc/os-release || cat /usr/lib/os-release; echo
awk '/^(Mem|Swap)/ { sub(":", "", $1); print $1 "=" $2 }' /proc/meminfo
sed -n 's/^model name[^:]*: */model=/p' /proc/cpuinfo | head -n 1
awk '$1 == "domain" || $1 == "search" { print "domain=" $2; exit }' /etc/resolv.conf
awk -v start="$node." '!/^#/ && index($2, start) == 1 { print "fqdn=" $2; exit }' /etc/hosts
device=$(awk '$2 == "00000000" && $8 == "00000000" { print $1; exit }' /proc/net/route)
if [ -n "$device" ]; then
  printf '%s\n' "device=$device" "mac=$(cat "/sys/class/net/$device/address")"
  ip -o -4 address show dev "$device" | awk '{ sub("/.*", "", $4); print "ip=" $4; exit }'
fi
exit 0
"""
# Facter's name and family for each ID of os-release.
_SYSTEMS = {
    "debian": ("Debian", "Debian"),
    "ubuntu": ("Ubuntu", "Debian"),
    "rhel": ("RedHat", "RedHat"),
    "centos": ("CentOS", "RedHat"),
    "fedora": ("Fedora", "RedHat"),
    "rocky": ("Rocky", "RedHat"),
    "almalinux": ("AlmaLinux", "RedHat"),
    "ol": ("OracleLinux", "RedHat"),
    "amzn": ("Amazon", "RedHat"),
    "sles": ("SLES", "Suse"),
    "suse": ("SuSE", "Suse"),
    "arch": ("Archlinux", "Archlinux"),
}
_LEGACY = {
    "osfamily": "os.family",
    "operatingsystem": "os.name",
    "operatingsystemrelease": "os.release.full",
    "operatingsystemmajrelease": "os.release.major",
    "architecture": "os.architecture",
    "hardwaremodel": "os.hardware",
    "lsbdistcodename": "os.distro.codename",
    "hostname": "networking.hostname",
    "domain": "networking.domain",
    "fqdn": "networking.fqdn",
    "ipaddress": "networking.ip",
    "macaddress": "networking.mac",
    "memorysize": "memory.system.total",
    "processorcount": "processors.count",
    "id": "identity.user",
}


def parse(output: str) -> Props:
    """Build the facts from what `SCRIPT` printed. What the host didn't tell is left out."""
    pairs = (line.partition("=") for line in output.splitlines())
    raw = {name: text for name, _, value in pairs if (text := value.strip().strip("\"'"))}
    version, count = raw.get("release", "").partition("-")[0], _number(raw, "cpus")
    facts = {
        "os": _system(raw),
        "kernel": raw.get("kernel"),
        "kernelrelease": raw.get("release"),
        "kernelversion": version,
        "kernelmajversion": ".".join(version.split(".")[:2]),
        "networking": _networking(raw),
        "memory": {
            "system": _memory(_number(raw, "MemTotal"), _number(raw, "MemAvailable")),
            "swap": _memory(_number(raw, "SwapTotal"), _number(raw, "SwapFree")),
        },
        "memorysize_mb": round(total / 1024, 2) if (total := _number(raw, "MemTotal")) else None,
        "processors": {
            "count": count,
            "isa": raw.get("machine"),
            "models": [raw["model"]] * min(count, 4096) if count and "model" in raw else None,
        },
        "identity": {
            **{name: raw.get(name) for name in ("user", "group")},
            **{name: _number(raw, name) for name in ("uid", "gid")},
            "privileged": raw.get("uid") == "0",
        },
        "timezone": raw.get("timezone"),
    }
    for name, path in _LEGACY.items():
        value: Props = facts
        *groups, last = path.split(".")
        for each in groups:
            value = value[each]
        facts[name] = value.get(last)
    return _known(facts)


def _system(raw: dict[str, str]) -> Props:
    identifier, machine = raw.get("ID", raw.get("kernel", "")), raw.get("machine")
    name = _SYSTEMS[identifier][0] if identifier in _SYSTEMS else identifier.capitalize()
    relatives = (identifier, *raw.get("ID_LIKE", "").split())
    family = next((_SYSTEMS[each][1] for each in relatives if each in _SYSTEMS), name)
    full = raw.get("VERSION_ID", "")
    if name == "Debian":
        full = raw.get("debian", full)
    major, minor, *_ = (full, "") if name == "Ubuntu" else (*full.split("."), "")
    release = {"full": full, "major": major, "minor": minor}
    return {
        "name": name,
        "family": family,
        "release": release,
        "hardware": machine,
        "architecture": "amd64" if (family, machine) == ("Debian", "x86_64") else machine,
        "distro": {
            "id": name,
            "codename": raw.get("VERSION_CODENAME"),
            "description": raw.get("PRETTY_NAME"),
            "release": release,
        },
    }


def _networking(raw: dict[str, str]) -> Props:
    hostname, _, domain = raw.get("node", "").partition(".")
    domain = domain or raw.get("fqdn", "").partition(".")[2] or raw.get("domain", "").strip(".")
    return {
        "hostname": hostname,
        "domain": domain,
        "fqdn": f"{hostname}.{domain}" if domain else hostname,
        "primary": raw.get("device"),
        "ip": raw.get("ip"),
        "mac": raw.get("mac"),
    }


def _memory(total: int | None, available: int | None) -> Props:
    """Describe amounts that are given in KiB."""
    if not total:
        return {}
    amounts = {"total": total} | (
        {} if available is None else {"available": available, "used": total - available}
    )
    return {f"{name}_bytes": each << 10 for name, each in amounts.items()} | {
        name: _size(each) for name, each in amounts.items()
    }


def _size(kibibytes: int) -> str:
    power = min(max(kibibytes.bit_length() - 1, 0) // 10, 3)
    return f"{kibibytes / 1024**power:.2f} {'KMGT'[power]}iB"


def _number(raw: dict[str, str], name: str) -> int | None:
    return int(raw[name]) if re.fullmatch(r"[0-9]{1,18}", raw.get(name, "")) else None


def _known(facts: Props) -> Props:
    pruned = {name: _known(each) if isinstance(each, dict) else each for name, each in facts.items()}
    return {name: each for name, each in pruned.items() if each not in (None, "", {})}
