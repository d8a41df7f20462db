"""From inside, the node can't reach what belongs to the machine. The launcher checks the machine afterwards."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from tests.support.real_node import cgroups
from tests.support.real_node.isolation import BRIDGE, KUBELET_SYSCTLS


def test_only_private_copies_of_the_kubelets_sysctls_can_be_written():
    files = [
        each for folder in ("vm", "kernel") for each in Path("/proc/sys", folder).rglob("*") if each.is_file()
    ]

    writable = [each for each in files if not os.statvfs(each).f_flag & os.ST_RDONLY]

    assert {str(each.relative_to("/proc/sys")) for each in writable} == KUBELET_SYSCTLS.keys()
    assert {each.stat().st_dev for each in writable} == {Path("/run").stat().st_dev}


def test_each_cgroup_mount_starts_at_the_nodes_own_and_the_memory_controllers_is_read_only():
    mounts = [
        line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines() if " - cgroup" in line
    ]

    assert {mount[3] for mount in mounts} == {"/"}
    assert [mount[5].split(",")[0] for mount in mounts if "memory" in mount[-1].split(",")] == ["ro"]
    assert not (cgroups.ROOT / "memory").exists()


def test_no_route_leads_out():
    routes = [line.split() for line in Path("/proc/net/route").read_text().splitlines()[1:]]

    assert {route[0] for route in routes} == {BRIDGE}
    assert "00000000" not in {route[1] for route in routes}
    assert {name for _, name in socket.if_nameindex() if not name.startswith("veth")} == {"lo", BRIDGE}


def test_where_a_node_is_not_allowed_the_command_gets_the_reason():
    # Here there is no memory controller, as on a machine with cgroup v2.
    harness = sys.executable, "-m", "tests.support.real_node"
    command = "--", "sh", "-c", 'echo "$REAL_NODE_REFUSAL"'
    reason = "this machine allows no real node: it needs cgroup v1"

    skipped = subprocess.run([*harness, "--or-skip", *command], capture_output=True, text=True, check=True)
    refused = subprocess.run([*harness, *command], capture_output=True, text=True, check=False)

    assert skipped.stdout.startswith(reason)
    assert (refused.returncode, refused.stdout, refused.stderr[: len(reason)]) == (1, "", reason)
