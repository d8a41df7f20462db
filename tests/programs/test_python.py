"""Ordinary Pulumi programs, and what the engine hears of them."""

import os
import py_compile

import pytest

from engine.model.values import Secret

SPELLINGS = """
import yaml
from pulumi_kubernetes.apps.v1 import Deployment, DeploymentSpecArgs
from pulumi_kubernetes.core.v1 import ContainerArgs, ContainerPortArgs, PodSpecArgs, PodTemplateSpecArgs

container = ContainerArgs(name="c", ports=[ContainerPortArgs(container_port=80)])
pod = PodTemplateSpecArgs(spec=PodSpecArgs(containers=[container], node_selector={"my_disk": "ssd"}))
Deployment("args", spec=DeploymentSpecArgs(selector={}, min_ready_seconds=5, template=pod))
Deployment("snake", spec={"selector": {}, "min_ready_seconds": 5, "template": {"spec": {
    "containers": [{"name": "c", "ports": [{"container_port": 80}]}], "node_selector": {"my_disk": "ssd"}}}})
Deployment("camel", spec={"selector": {}, "minReadySeconds": 5, "template": {"spec": {
    "containers": [{"name": "c", "ports": [{"containerPort": 80}]}], "nodeSelector": {"my_disk": "ssd"}}}})
with open("web.yaml") as file:
    Deployment("yaml", spec=yaml.safe_load(file)["spec"])
"""
MANIFEST = """
spec:
  selector: {}
  minReadySeconds: 5
  template:
    spec:
      containers: [{name: c, ports: [{containerPort: 80}]}]
      nodeSelector: {my_disk: ssd}
"""
COMPONENTS = """
from parts.site import Site

site = Site("blog")
first = k8s.core.v1.ConfigMap("first", data={"a": "1"})
both = pulumi.Output.all(first.data["a"], site.page.data["title"]).apply("+".join)
second = k8s.core.v1.ConfigMap("second", data={"both": both, "hidden": pulumi.Output.secret("hunter22")})
first.id.apply(lambda id_: k8s.core.v1.ConfigMap("late", data={"id": id_}))
k8s.core.v1.ConfigMap.get("read", "default/other")
pulumi.export("both", both)
"""
SITE = """
import pulumi
import pulumi_kubernetes as k8s

class Site(pulumi.ComponentResource):
    def __init__(self, name):
        super().__init__("shop:web:Site", name)
        below = pulumi.ResourceOptions(parent=self)
        self.page = k8s.core.v1.ConfigMap("page", data={"title": name}, opts=below)
        self.register_outputs({"title": self.page.data["title"]})
"""


def test_every_spelling_of_a_spec_arrives_the_same(harness):
    harness.write("web.yaml", MANIFEST)
    pod = {
        "containers": [{"name": "c", "ports": [{"containerPort": 80}]}],
        "nodeSelector": {"my_disk": "ssd"},
    }
    spec = {"selector": {}, "minReadySeconds": 5, "template": {"spec": pod}}

    goals = harness.run(SPELLINGS).goals

    for name in "args", "snake", "camel", "yaml":
        assert goals[name].inputs == {"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec}
        assert type(goals[name].inputs["spec"]["minReadySeconds"]) is int


def test_outputs_flow_through_components_and_callbacks(harness):
    harness.write("parts/site.py", SITE)

    recorded = harness.run(COMPONENTS)

    second = recorded.goals["second"]
    assert second.inputs["data"] == {"both": "1+blog", "hidden": Secret("hunter22")}
    assert [urn.name for urn in second.property_dependencies["data"]] == ["first", "page"]
    assert recorded.goals["page"].parent.type == "shop:web:Site"
    assert recorded.goals["late"].inputs["data"] == {"id": "first-id"}
    assert recorded.goals["read"].read_id == "default/other"
    assert [name for name, goal in recorded.goals.items() if goal.deferred] == ["late"]
    assert recorded.outputs == {"blog": {"title": "blog"}, "shop-dev": {"both": "1+blog"}}


def test_each_resource_has_the_line_that_declares_it(harness):
    harness.write("parts/site.py", SITE)

    goals = harness.run(COMPONENTS + "pulumi.ComponentResource('shop:web:Group', 'plain')").goals

    assert {name: str(goal.location) for name, goal in goals.items() if name != "shop-dev"} == {
        "blog": "__main__.py:5",
        "page": "parts/site.py:8",
        "first": "__main__.py:6",
        "second": "__main__.py:8",
        "late": "__main__.py:9",
        "read": "__main__.py:10",
        "plain": "__main__.py:12",
    }


def test_a_program_knows_its_config_and_where_it_runs(harness):
    program = """
    import os
    config = pulumi.Config()
    pulumi.export("read", [config.require_int("size"), config.require_object("tags"), config.get("absent")])
    pulumi.export("token", config.require_secret("token"))
    pulumi.export("large", len(config.require("large")))
    pulumi.export("place", [pulumi.get_project(), pulumi.get_stack(), pulumi.runtime.is_dry_run(), os.getcwd()])
    pulumi.export("child", os.system("true"))
    """
    config = {
        "shop:size": "3",
        "shop:tags": '{"a": [1]}',
        "shop:token": "s3cret",
        "shop:large": "x" * 200_000,
    }

    recorded = harness.run(program, config=config, secret_keys=("shop:token",), preview=False)

    assert recorded.exports == {
        "read": [3, {"a": [1]}, None],
        "token": Secret("s3cret"),
        "large": 200_000,
        "place": ["shop", "dev", False, str(harness.folder)],
        "child": 0,
    }


def test_values_keep_their_type_and_their_characters(harness):
    values = [0, -7, 2**53, 0.5, True, "", "🎉 \x00 \u2028", [], {}, [None], {"": {"a.b": [[1]]}}]

    exported = harness.run(f"pulumi.export('values', {values!r})").exports["values"]

    assert repr(exported) == repr(values)


def test_an_asynchronous_entry_point_runs(harness):
    recorded = harness.run("async def main():\n    return {'answer': 42}\npulumi.run(main)")

    assert recorded.exports == {"answer": 42}


@pytest.mark.parametrize("main", ["src", "src/app.py"])
def test_main_may_be_a_folder_or_a_file(harness, main):
    text = "import pulumi, sibling\npulumi.ComponentResource('a:b:C', sibling.name)"
    harness.write("src/sibling.py", "name = 'found'")
    harness.write(main if main.endswith(".py") else "src/__main__.py", text)
    harness.main = harness.folder / main

    assert harness.run().goals["found"].location.path.startswith("src/")


def test_modules_are_loaded_afresh_even_if_bytecode_looks_current(harness):
    module = harness.folder / "settings.py"
    module.write_text("replicas = 1\n")
    py_compile.compile(module)
    stamp = module.stat().st_mtime_ns
    assert harness.run("import settings\npulumi.export('n', settings.replicas)").exports == {"n": 1}

    module.write_text("replicas = 2\n")
    os.utime(module, ns=(stamp, stamp))

    assert harness.run().exports == {"n": 2}


def test_nothing_of_one_run_reaches_the_next(harness, monkeypatch):
    monkeypatch.setenv("REGION", "north")
    program = """
    import os, random
    pulumi.export("seen", [hasattr(k8s, "mark"), os.getenv("MARK"), os.getenv("REGION"), random.random()])
    k8s.mark = os.environ["MARK"] = "set"
    """
    first = harness.run(program).exports["seen"]
    monkeypatch.setenv("REGION", "south")
    second = harness.run(program).exports["seen"]

    assert (first[:3], second[:3]) == ([False, None, "north"], [False, None, "south"])
    assert first[3] != second[3]


def test_a_second_run_finds_the_providers_sdk_loaded(harness):
    harness.run("k8s.batch.v1.Job('a')")
    harness.write("__main__.py", "import sys\nprint('pulumi_kubernetes.batch.v1.Job' in sys.modules)")

    assert harness.run().printed == ["True"]


def test_preloading_leaves_a_class_in_place_of_its_module(harness):
    program = "for each in k8s.apiextensions.CustomResource, k8s.yaml.ConfigFile, k8s.rbac.v1.Role: print(type(each))"

    assert harness.run(program).printed == harness.run().printed == ["<class 'type'>"] * 3


def test_a_users_module_wins_over_a_preloaded_or_an_engine_module_of_its_name(harness):
    harness.run("k8s.yaml.ConfigFile")
    for name in "requests", "engine", "run":
        harness.write(f"{name}.py", "mine = True")
    harness.write("__main__.py", "import requests, engine, run\nprint(requests.mine, engine.mine, run.mine)")

    assert harness.run().printed == ["True True True"]


def test_what_a_program_reads_is_its_source_and_what_it_writes_is_not(harness):
    harness.write("parts.py", "")
    harness.write("pages/a.html", "a")
    harness.write("unread.txt", "")
    harness.write("../shared.txt", "")
    program = """
    import os, pathlib, parts
    for page in pathlib.Path("pages").iterdir():
        page.read_text()
    open("../shared.txt").close()
    pathlib.Path("out.json").write_text("{}")
    pathlib.Path("out.json").read_text()
    try:
        open("local.yaml")
    except OSError:
        pass
    """

    sources = harness.run(program).result.sources

    assert sources.keys() == {
        "__main__.py",
        "parts.py",
        "pages/",
        "pages/a.html",
        "../shared.txt",
        "local.yaml",
    }
    assert [path for path, digest in sources.items() if not digest] == ["local.yaml"]


def test_a_secret_is_masked_however_it_is_printed(harness):
    program = """
    import base64, json, urllib.parse
    secret = pulumi.Output.secret("hun" + "ter/2 é")
    def show(value):
        print(value, json.dumps(value), value.encode(), urllib.parse.quote(value))
        pulumi.log.info(base64.b64encode(value.encode()).decode())
        return value[::-1]
    def fail(backwards):
        raise ValueError(backwards)
    secret.apply(show).apply(fail)
    """

    recorded = harness.attempt(program)

    assert sorted(recorded.printed) == ["[secret]", "[secret] \"[secret]\" b'[secret]' [secret]"]
    assert recorded.errors[0].message == "ValueError: [secret]"


def test_stackdecks_packages_never_hide_a_programs_folders(harness):
    for name in "engine", "themes", "kubernetes":
        harness.write(f"{name}/model.py", "mine = True")
    harness.write("yaml/patches.py", "")
    program = """
    import importlib.util, engine.model, themes.model, kubernetes.model, yaml
    print(engine.model.mine, themes.model.mine, kubernetes.model.mine, yaml.safe_load("1"))
    print(importlib.util.find_spec("tui"))
    """

    assert harness.run(program).printed == ["True True True 1", "None"]
