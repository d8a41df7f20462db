"""What is imported and read in order to parse."""

import subprocess
import sys

import pytest

from engine.model.errors import StackdeckError
from engine.providers.base.call_context import CallContext, using_context
from engine.providers.hosts.puppet import syntax as s
from engine.providers.hosts.puppet import tables
from engine.providers.hosts.puppet.parser import parse_code
from tests.support.puppet import START, write_modules

DRY_RUN = """
import sys
from pathlib import Path
import engine.api.hosts
from engine.providers.base.call_context import CallContext, using_context
from engine.providers.hosts.bolt.project import BoltProject
from engine.providers.hosts.plans.steps import dry_run
with using_context(CallContext()):
    dry_run(BoltProject.find(Path(sys.argv[1])), "app", {"targets": "localhost"})
print([each for each in sys.modules if each in ("lark", "regex") or "puppet.functions" in each])
"""
PLAN = """
parameters: {targets: {type: TargetSpec}}
steps:
  - {command: "echo $(id)", targets: $targets}
  - {task: app, targets: $targets}
"""


def test_a_yaml_plan_without_expressions_imports_no_parser_or_function(tmp_path):
    metadata = '{"parameters": {"a": {"type": "Optional[Variant[String[1], Enum[on, off]]]"}}}'
    write_modules(
        tmp_path, {"app/plans/init.yaml": PLAN, "app/tasks/init.sh": "", "app/tasks/init.json": metadata}
    )
    done = subprocess.run(
        [sys.executable, "-c", DRY_RUN, tmp_path], capture_output=True, text=True, timeout=60, check=False
    )
    assert done.stdout == "[]\n", done.stderr


@pytest.mark.parametrize(
    "text",
    [
        *("A", "A::B", "A[1, 20]", "A[010]", "A[B[c,'d e'], \"f\"]", "A[true, default]", "A[a,]", "A[]"),
        *("A [1]", "A[1", "A[1]]", "A[1][2]", "A[if]", "A[']", "A[1.5]", "A[a-b]", "A['a' 'b']", "A:"),
    ],
)
def test_a_simple_type_is_read_as_the_parser_reads_it(text):
    def parsed(source):
        try:
            return [
                (type(each), repr(getattr(each, "value", getattr(each, "name", ""))), len(s.children(each)))
                for each in s.walk(parse_code(source, START))
            ]
        except StackdeckError as error:
            return str(error)

    assert parsed(text) == parsed(f" {text}")


def test_line_ends_of_cr_alone_are_named(tmp_path):
    files = {"app/plans/init.pp": "# a\rplan app() {\r}\r", "app/templates/a.epp": "a\rb\r\n"}
    with using_context(CallContext()):
        project = write_modules(tmp_path, files)
        with pytest.raises(StackdeckError, match=r"init\.pp:1: .*CR alone"):
            project.plan("app")
        with pytest.raises(StackdeckError, match=r"a\.epp:1: .*CR alone"):
            project.modules.loader.template("app/a")


def test_tables_that_others_could_have_written_are_not_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "stackdeck_home", lambda: tmp_path)
    load = tables._parser.__wrapped__
    load()
    (stored,) = (tmp_path / "cache").iterdir()
    monkeypatch.setattr(tables.lark.Lark, "load", lambda _: "stored")
    assert load() == "stored"
    stored.chmod(0o666)
    assert load() != "stored"
    assert stored.stat().st_mode & 0o777 == 0o600
