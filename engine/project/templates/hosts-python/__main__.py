"""A small cluster of Consul and Nomad, in which each host is both a server and a client.

`stackdeck hosts plan run provision targets=production` does the same from site-modules/, with no preview and no state.
"""

import json

import pulumi
import stackdeck_hosts as hosts

TARGETS = "production"
FILES = "site-modules/agent/files"

config = pulumi.Config()
# A folder that stands in for /, to try this without changing the system.
root = config.get("root") or ""
versions = {
    "consul": config.get("consulVersion") or "1.21.5",
    "nomad": config.get("nomadVersion") or "1.10.5",
}

peers = [host.name for host in hosts.get_targets(TARGETS)]
if not peers:
    raise pulumi.RunError(f"List your hosts under `{TARGETS}` in inventory.yaml.")
settings = {
    "root": root,
    "datacenter": config.get("datacenter") or "dc1",
    # The agents fill this in themselves.
    "address": config.get("address") or "{{ GetPrivateIP }}",
    "servers": len(peers),
    "peers": json.dumps(peers, separators=(",", ":")),
}

hosts.Task(
    "swap",
    targets=TARGETS,
    task="base::swap",
    parameters={"megabytes": config.get_int("swapMegabytes") or 1024, "root": root},
)
ready = hosts.Package("utilities", targets=TARGETS, names=["curl", "jq", "unzip"])

for agent, version in versions.items():
    program = hosts.Task(
        f"{agent}-program",
        targets=TARGETS,
        task="agent::install",
        parameters={"agent": agent, "version": version, "root": root},
        after=[ready],
    )
    agent_config = hosts.File(
        f"{agent}-config",
        targets=TARGETS,
        path=f"{root}/etc/{agent}.d/{agent}.hcl",
        template=f"{FILES}/{agent}.hcl",
        variables=settings,
        mode="0640",
    )
    unit = hosts.File(
        f"{agent}-unit",
        targets=TARGETS,
        path=f"{root}/etc/systemd/system/{agent}.service",
        template=f"{FILES}/agent.service",
        variables={"agent": agent, "root": root, "flag": "-config-dir" if agent == "consul" else "-config"},
    )
    # Nomad finds its servers through Consul, so it comes after.
    ready = hosts.Service(agent, targets=TARGETS, name=agent, watch=[program, agent_config, unit])

pulumi.export("hosts", peers)
