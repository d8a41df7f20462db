"""Evaluates Puppet code in a folder of modules, and the cases that Puppet itself has confirmed."""

import asyncio
from pathlib import Path

import yaml

from engine.model.diagnostic import Location
from engine.providers.base.call_context import CallContext, using_context
from engine.providers.hosts.bolt.project import BoltProject
from engine.providers.hosts.puppet.evaluator import Evaluator
from engine.providers.hosts.puppet.functions import FUNCTIONS
from engine.providers.hosts.puppet.parser import parse_code
from engine.providers.hosts.puppet.scope import Scope

START = Location("code.pp", 1)
ERROR = "(error)"
CASES = yaml.safe_load((Path(__file__).parent / "puppet_cases.yaml").read_bytes())


def write_modules(folder: Path, files: dict[str, str]) -> BoltProject:
    for name, text in files.items():
        (path := folder / "modules" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return BoltProject.find(folder)


def evaluate(code, variables=None, folder=Path("/nonexistent")):
    with using_context(CallContext()):
        evaluator = Evaluator(BoltProject.find(folder).modules.loader, FUNCTIONS)
        node = parse_code(code, START) if isinstance(code, str) else code
        return asyncio.run(evaluator.run_body(node, Scope(dict(variables or {}))))
