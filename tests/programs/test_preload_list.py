"""The list from which a new warm parent loads what a project's earlier runs used."""

import json
import time

import pytest

from engine.programs.python.parent_process import preload_file
from engine.programs.python.preload_list import extend_preload_list
from engine.programs.python.runner import PythonRunner
from engine.programs.python_child.preloading import trusted_names
from tests.programs.conftest import ProgramHarness

MODULE = "pulumi_kubernetes.scheduling.v1.PriorityClass"


def test_a_new_parent_loads_what_an_earlier_run_used(harness):
    def in_new_parent(program):
        fresh = ProgramHarness(harness.folder, harness.loop, PythonRunner())
        try:
            return fresh.run(f"import sys\nprint({MODULE!r} in sys.modules)\n{program}")
        finally:
            harness.loop.run(fresh.runner.close())

    program = "k8s.scheduling.v1.PriorityClass('a', value=1, global_default=True)"
    first, second = in_new_parent(program), in_new_parent(program)

    assert (first.printed, second.printed) == (["False"], ["True"])
    assert first.goals["a"].inputs == second.goals["a"].inputs


def test_only_the_names_that_a_run_could_have_reported_are_trusted(tmp_path, monkeypatch):
    for folder in "own/pulumi_own", "site-packages/pulumi_library":
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "__init__.py").write_text("raise SystemExit")
        monkeypatch.syspath_prepend((tmp_path / folder).parent)
    (tmp_path / "own/pulumi_own/pulumi-plugin.json").write_text("{}")
    refused = ["pulumi_own", "pulumi_own.part", "pulumi_library", "pulumi_gone", "this", "pytest", "", ".a"]
    refused += ["pulumi_kubernetes.config.vars", "pulumi_kubernetes.__main__"]
    look_up = f"resource_types {MODULE} PriorityClass"

    extend_preload_list("shop", {"modules": [MODULE], "look_ups": [look_up]})
    extend_preload_list(
        "shop", {"modules": refused, "look_ups": ["resource_types pulumi_own A", "two words"]}
    )

    assert trusted_names(str(preload_file("shop"))) == ([MODULE], [look_up])


@pytest.mark.parametrize(
    "content",
    [
        "",
        "[]",
        "{}",
        {"modules": [1]},
        {"modules": "yaml", "look_ups": ""},
        {"created": 0},
        {"created": "now"},
    ],
)
def test_a_damaged_or_old_list_is_started_afresh(content):
    (file := preload_file("shop")).parent.mkdir(parents=True)
    valid = {"created": time.time(), "modules": ["yaml"], "look_ups": []}
    file.write_text(content if isinstance(content, str) else json.dumps(valid | content))

    assert trusted_names(str(file)) == ([], [])
    extend_preload_list("shop", {"modules": [MODULE], "look_ups": []})
    assert trusted_names(str(file)) == ([MODULE], [])
