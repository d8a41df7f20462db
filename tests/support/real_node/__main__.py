"""Runs a command beside a real node, in the node's namespaces, and exits with the command's status."""

import argparse
import os
import signal
import subprocess
import sys

from tests.support.real_node import controller_image, installing, isolation

REFUSAL_VARIABLE = "REAL_NODE_REFUSAL"


def run_inside(command: list[str]) -> int:
    isolation.check_requirements()
    installing.install()
    with isolation.launcher() as launcher:
        controller_image.dependencies_layer()
        node = subprocess.Popen(
            [*launcher, sys.executable, "-m", "tests.support.real_node.starting", *command]
        )
        # This process must outlive the node, to remove its cgroups.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: node.kill())
        return node.wait()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.support.real_node", description=__doc__)
    parser.add_argument(
        "--or-skip",
        action="store_true",
        help="if the machine allows no node, run the command without one, so that its tests skip with the reason",
    )
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()
    try:
        return run_inside(arguments.command)
    except isolation.Refused as refusal:
        reason = f"this machine allows no real node: {refusal}"
    if not arguments.or_skip:
        sys.exit(reason)
    return subprocess.run(
        arguments.command, env={**os.environ, REFUSAL_VARIABLE: reason}, check=False
    ).returncode


if __name__ == "__main__":
    sys.exit(main())
