"""The template `hosts-python`, on a real host whose system commands only record their calls."""

import hashlib
import platform
import sys
import zipfile

import pytest

from tests.support.fleet import changes
from tests.support.projects import Shop

VERSIONS = {"consul": "1.21.5", "nomad": "1.10.5"}
SYSTEMCTL = """cd; for last; do :; done; case $1 in
  is-active) test -e "running-$last";; is-enabled) test -e "enabled-$last";;
  start|restart) touch "running-$last";; enable) touch "enabled-$last";;
esac"""
WRITTEN = (
    "etc/consul.d/consul.hcl",
    "etc/nomad.d/nomad.hcl",
    "etc/systemd/system/nomad.service",
    "etc/fstab",
)


def install_fake_commands(server) -> None:
    server.record("systemctl", SYSTEMCTL)
    server.record("apt-get", 'touch "$HOME/installed"')
    server.record("dpkg-query", '[ -e "$HOME/installed" ] && echo installed')
    server.record("mkswap")
    server.record(
        "swapon", 'case $1 in --*) cat "$HOME/swaps" 2>/dev/null;; *) echo "$1" > "$HOME/swaps";; esac'
    )
    server.record("curl", 'cp "$HOME/${4##*/}" "$3"')
    server.command("unzip", f'#!/bin/sh\nexec {sys.executable} -m zipfile -e "$2" .\n')
    for agent, version in VERSIONS.items():
        name = f"{agent}_{version}_linux_{'amd64' if platform.machine() == 'x86_64' else 'arm64'}.zip"
        with zipfile.ZipFile(server.home / name, "w") as archive:
            archive.writestr(agent, f"#!/bin/sh\necho {agent} v{version}\n")
        digest = hashlib.sha256((server.home / name).read_bytes()).hexdigest()
        (server.home / f"{agent}_{version}_SHA256SUMS").write_text(f"{digest}  {name}\n")


@pytest.fixture
async def cluster_shop(fleet, tmp_path):
    fleet.shop.run("new", "hosts-python", "--dir", str(tmp_path / "cluster"), "--yes")
    shop = Shop(tmp_path / "cluster")
    assert "List your hosts" in shop.run("preview", status=1).stderr
    shop.edit(
        "targets: []", f"targets: [{{name: one, config: {{ssh: {fleet.one.options}}}}}]", "inventory.yaml"
    )
    install_fake_commands(fleet.one)
    yield shop
    await shop.close()


def changing_commands(server) -> list[str]:
    begins = ("mkswap", "swapon /", "curl", "systemctl start", "systemctl restart")
    return [call.split()[0] for call in server.calls() if call.startswith(begins)]


async def test_the_program_and_the_plan_write_the_same_and_repeat_nothing(fleet, cluster_shop):
    shop, server, root = cluster_shop, fleet.one, fleet.one.home / "root"
    everything = ["curl"] * 4 + ["mkswap", "swapon"] + ["systemctl"] * 2
    shop.stack.set_config("root", str(root))
    shop.stack.set_config("swapMegabytes", "1")

    assert len(changes(await shop.preview())) == 10
    await shop.up()
    assert sorted(changing_commands(server)) == everything
    assert not (await shop.preview()).has_changes
    written = [(root / name).read_text() for name in WRITTEN]
    assert 'retry_join       = ["one"]\nbind_addr        = "{{ GetPrivateIP }}"' in written[0]

    root.rename(server.home / "first")
    (server.home / "swaps").unlink()
    provision = (
        "hosts",
        "plan",
        "run",
        "provision",
        "targets=production",
        f"root={root}",
        "swap_megabytes=1",
    )
    shop.run(*provision)
    assert sorted(changing_commands(server)) == everything
    shop.run(*provision)
    assert changing_commands(server) == []
    assert [(root / name).read_text() for name in WRITTEN] == written


def test_a_download_with_another_checksum_is_not_installed(fleet, cluster_shop):
    [archive] = fleet.one.home.glob("consul_*.zip")
    archive.write_bytes(archive.read_bytes() + b"more")
    given = ("agent=consul", f"version={VERSIONS['consul']}", f"root={fleet.one.home}")
    done = cluster_shop.run("hosts", "task", "run", "agent::install", *given, "-t", "production", status=1)
    assert "FAILED" in done.stdout
    assert not any((fleet.one.home / "usr/local/bin").iterdir())
