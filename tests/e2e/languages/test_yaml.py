"""YAML programs, on Pulumi's own language host."""

import asyncio
import json
import os
import shutil
import textwrap
from http.server import BaseHTTPRequestHandler

import pytest

from engine.api.project import OpenProject
from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Secret
from engine.programs.yaml.installing import HOST, VERSION
from engine.project.scaffold import create_project
from tests.e2e.languages.test_nginx import summary
from tests.e2e.plugins.helpers import archive, install_plugin
from tests.operations.test_watch import Loop
from tests.support import languages
from tests.support.projects import Shop, changes
from tests.support.serving import serving


@pytest.fixture(autouse=True)
def host(home, monkeypatch):
    languages.use("yaml", monkeypatch)


def write(shop, program):
    """A program's own first line is line 3."""
    (shop.folder / "Pulumi.yaml").write_text(
        "name: shop\nruntime: yaml\n" + textwrap.dedent(program).lstrip("\n")
    )


async def errors_of(shop, program):
    write(shop, program)
    return (await shop.stack.preview()).errors


async def test_the_template_plans_as_pythons_does_and_takes_its_stack_over(shop, tmp_path):
    python, site = (
        Shop(create_project(f"kubernetes-{name}", tmp_path / name, "shop").root)
        for name in ("python", "yaml")
    )
    try:
        plan = await site.preview()
        assert summary(plan) == summary(await python.preview())
        assert plan.new_outputs["cluster_ip"] is UNKNOWN
        assert plan.new_outputs["service"].startswith("nginx-")
        lines = {step.urn.type.rpartition(":")[2]: str(step.location) for step in plan.steps if step.location}
        assert (lines["Deployment"], lines["Service"]) == ("Pulumi.yaml:17", "Pulumi.yaml:35")

        await python.up()
        again = await site.preview()
        assert changes(again) == {}
        assert again.new_outputs == again.old_outputs
        await site.up()
        assert changes(await python.preview()) == {}
    finally:
        await python.close()
        await site.close()


async def test_providers_secrets_and_components_of_kubernetes_work_as_with_an_sdk(shop, cluster):
    write(
        shop,
        """
        resources:
          own:
            type: pulumi:providers:kubernetes
            properties: {enableConfigMapMutable: true}
          key:
            type: kubernetes:core/v1:Secret
            properties: {metadata: {name: key}, stringData: {word: open-sesame}}
            options: {provider: "${own}"}
          group:
            type: kubernetes:yaml/v2:ConfigGroup
            properties:
              objs: [{apiVersion: v1, kind: ConfigMap, metadata: {name: menu}}]
        outputs:
          word: ${key.data.word}
        """,
    )

    await shop.up()

    again = await shop.preview()
    assert changes(again) == {}
    assert again.new_outputs == {"word": Secret("b3Blbi1zZXNhbWU=")}
    assert "menu" in [each["metadata"]["name"] for each in cluster.items(shop.path("configmaps"))]


async def test_a_resource_that_is_refused_is_the_only_error(shop):
    [error] = await errors_of(
        shop,
        """
        resources:
          front:
            type: kubernetes:core/v1:Service
            properties: {spec: {type: Sideways, ports: [{port: 80}]}}
          menu:
            type: kubernetes:core/v1:ConfigMap
            properties: {data: {host: "${front.metadata.name}"}}
        outputs:
          name: ${menu.metadata.name}
        """,
    )

    assert str(error.location) == "Pulumi.yaml:4"
    assert "Sideways" in error.message


@pytest.mark.parametrize(
    ("program", "line", "said"),
    [
        ("outputs:\n  a: ${missing}", 4, '"missing"'),
        ("outputs:\n  a:\n    fn::readFile: absent.txt", 5, "absent.txt: no such file"),
        ("outputs:\n  a:\n    fn::join: 3", 5, "fn::join"),
        ("resources:\n  a:\n    type: kubernetes:core/v1:Nothing", 5, "unable to find resource type"),
        ("resources:\n  a:\n    type: kubernetes:core/v1:Pod\n    properties:\n      specs: {}", 7, "specs"),
        (
            "resources:\n  a:\n    type: hosts:index:File\n  b:\n    type: hosts:index:File",
            5,
            "no Pulumi schema",
        ),
        ("resources:\n  a:\n    type: absent:Thing", 5, "the plugin absent is not installed"),
    ],
)
async def test_an_error_names_its_line(offline_shop, program, line, said):
    [error] = await errors_of(offline_shop, program)

    assert str(error.location) == f"Pulumi.yaml:{line}"
    assert said in error.message
    assert "\x1b" not in error.message + error.hint


async def test_a_syntax_error_names_its_file_and_line(offline_shop):
    (offline_shop.folder / "Main.yaml").write_text("outputs:\n  a: 1\n  b: c: d\n")

    [error] = await errors_of(offline_shop, "")

    assert error.headline == "Main.yaml:3: mapping values are not allowed in this context"


async def test_the_advised_alias_makes_a_move(shop):
    program = """
        resources:
          site: {type: "kubernetes:core/v1:ConfigMap"}
          NAME:
            type: kubernetes:core/v1:ConfigMap
            properties: {metadata: {name: page}}
            options: {OPTIONS}
        """

    def declare(name, *options):
        write(shop, program.replace("NAME", name).replace("OPTIONS", ", ".join(options)))

    declare("home")
    await shop.up()
    for name, *options in ("start", 'parent: "${site}"'), ("start",):
        declare(name, *options)
        [hint] = [
            each.hint for each in (await shop.stack.preview()).diagnostics if " the option " in each.hint
        ]
        declare(name, *options, hint.partition(" the option ")[2])
        assert list((await shop.up()).update.counts) == ["same"]


async def test_missing_config_is_named(offline_shop):
    [error] = await errors_of(
        offline_shop, "configuration:\n  size:\n    type: String\noutputs:\n  a: ${size}"
    )

    assert error.missing_config == "shop:size"


def test_an_error_shows_no_secret(offline_shop):
    offline_shop.run("config", "set", "--secret", "word", "open-sesame")
    write(
        offline_shop,
        """
        config:
          word: {type: string, secret: true}
        outputs:
          a: {fn::readFile: "${word}"}
          b: {fn::readFile: {fn::secret: written-out}}
        """,
    )

    done = offline_shop.run("preview", status=1)

    assert "no such file" in done.stderr
    assert "its path is secret or computed" in done.stdout + done.stderr
    assert "open-sesame" not in done.stdout + done.stderr
    assert "written-out" not in done.stdout + done.stderr


async def test_a_plugin_gives_the_schema_once_and_serves_the_resources(
    offline_shop, home, tmp_path, monkeypatch
):
    fields = {"name": {"type": "string"}}
    box = {"inputProperties": fields, "properties": fields | {"serial": {"type": "string", "secret": True}}}
    (files := tmp_path / "fake").mkdir()
    monkeypatch.setenv("FAKE_PLUGIN_DIR", str(files))
    install_plugin(home, "fake")
    program = "resources:\n  box:\n    type: fake:Box\n    properties: {name: big}\noutputs:\n  serial: ${box.serial}"
    [error] = await errors_of(offline_shop, program)
    assert "the plugin fake has no schema" in error.message

    (files / "schema").write_text(json.dumps({"name": "fake", "resources": {"fake:index:Box": box}}))
    await offline_shop.up()
    (files / "schema").unlink()

    again = await offline_shop.preview()
    assert changes(again) == {}
    assert isinstance(again.new_outputs["serial"], Secret)


async def test_a_stack_reference_reads_another_stacks_outputs(offline_shop, tmp_path):
    base = Shop(tmp_path / "base")
    (base.folder / "Pulumi.yaml").write_text("name: base\nruntime: yaml\noutputs:\n  zone: north\n")
    await asyncio.to_thread(lambda: OpenProject(base.folder).create_stack("dev"))
    await base.up()
    await base.close()
    write(
        offline_shop,
        """
        resources:
          base:
            type: pulumi:pulumi:StackReference
            properties: {name: organization/base/dev}
        outputs:
          zone: ${base.outputs["zone"]}
        """,
    )

    assert (await offline_shop.preview()).new_outputs == {"zone": "north"}


async def test_saving_the_program_or_a_file_that_it_reads_brings_a_preview_and_ends_an_approval(offline_shop):
    write(
        offline_shop,
        """
        config:
          folder: {type: string, default: data}
        variables:
          path: {fn::join: [/, ["${pulumi.cwd}", "${folder}", "${pulumi.stack}.txt"]]}
        outputs:
          all: {fn::readFile: "${path}"}
        """,
    )
    loop = Loop(offline_shop)
    loop.save("data/dev.txt", "one")
    running = asyncio.create_task(loop.run())
    try:
        await loop.shows("one")
        first = loop.plans[-1]
        loop.save("data/dev.txt", "two")
        await loop.shows("two")
        with pytest.raises(StackdeckError, match=r"data/dev\.txt has changed"):
            await offline_shop.stack.apply(first)
        loop.save("Main.yaml", "outputs: {all: three}")
        await loop.shows("three")
    finally:
        running.cancel()
        await asyncio.wait([running])


async def test_a_compilers_output_is_the_program_and_its_files_are_sources(offline_shop):
    project = "name: shop\nruntime: {name: yaml, options: {compiler: cat program.txt}}\n"
    (offline_shop.folder / "Pulumi.yaml").write_text(project)
    (offline_shop.folder / "program.txt").write_text("outputs: {size: 3}")
    (offline_shop.folder / "more.cue").write_text("")

    plan = await offline_shop.preview()

    assert plan.new_outputs == {"size": 3}
    assert {"program.txt", "more.cue", "*.cue"} <= plan.basis.sources.keys()


def _lacks_pulumi(folder):
    return not any(shutil.which(name, path=folder) for name in (HOST, "pulumi"))


async def test_a_missing_host_is_downloaded_once_or_named(offline_shop, home, monkeypatch):
    packed, asked = archive({HOST: f'#!/bin/sh\nexec {languages.YAML_HOST} "$@"\n'}), []

    class Releases(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(packed)

    monkeypatch.setenv("PATH", os.pathsep.join(filter(_lacks_pulumi, os.get_exec_path())))
    [error] = await errors_of(offline_shop, "outputs: {size: 3}")
    assert f"needs {HOST}, which can't be downloaded from 127.0.0.1" in error.message

    with serving(Releases) as url:
        monkeypatch.setenv("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES", f"pulumi-yaml={url}")
        for _ in range(2):
            assert (await offline_shop.preview()).new_outputs == {"size": 3}

    assert [path.split("-linux")[0] for path in asked] == [f"/{HOST}-v{VERSION}"]
    assert (home / f"pulumi/plugins/language-yaml-v{VERSION}" / HOST).exists()
