"""Measures Stackdeck and its peers in turn, on the same work, and prints medians and ratios.

Usage: python -m tests.benchmarks [NAME...]. It reports a missed target, and doesn't fail for one.
"""

import os
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import (
    aws,
    charts,
    commands,
    gitops,
    hosts,
    languages,
    logs,
    network,
    platforms,
    review,
    saves,
    screen,
    stores,
)
from tests.benchmarks.world import World

BENCHMARKS = {
    "save6": lambda world: saves.save_to_plan(world, 6),
    "save100": lambda world: saves.save_to_plan(world, 100),
    "save1000": lambda world: saves.save_to_plan(world, 1000),
    "sdks": saves.on_other_sdks,
    "pulumi": saves.against_pulumi,
    "charts": charts.save_to_plan,
    "javascript": lambda world: languages.node_save_to_plan(world, "javascript"),
    "typescript": lambda world: languages.node_save_to_plan(world, "typescript"),
    "go": languages.go_save_to_plan,
    "aws": aws.save_to_plan,
    "review": review.share_of_plan,
    "grid": platforms.grid,
    "commands": commands.against_peers,
    "latency": network.distant_save,
    "spread": network.spread_preview,
    "hosts": hosts.against_ssh,
    "puppet": hosts.long_plan,
    "gitops": gitops.convergence,
    "scaling": stores.scaling,
    "s3": stores.slow_bucket,
    "keys": screen.key_to_paint,
    "logs": logs.busy_log,
    "launch": screen.launch,
    "first-plan": screen.first_plan,
    "memory": saves.memory,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - BENCHMARKS.keys():
        sys.exit(f"There is no benchmark {min(unknown)}. They are: {', '.join(BENCHMARKS)}")
    with tempfile.TemporaryDirectory() as folder, World(Path(folder)) as world:
        print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
        print(
            "| Work | Stackdeck | Compared with | Result | Target | |\n| --- | --- | --- | --- | --- | --- |"
        )
        for name in names or BENCHMARKS:
            for row in BENCHMARKS[name](world):
                print(row, flush=True)


main(sys.argv[1:])
