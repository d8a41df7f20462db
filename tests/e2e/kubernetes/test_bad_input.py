"""Bad input gets a clear error, and changes nothing."""

import os
import socket
from pathlib import Path

import pytest
import yaml

from engine.model.errors import StackdeckError
from engine.model.plan import Request
from tests.e2e.kubernetes.helpers import files_in, objects, refusal, uids, write
from tests.support.projects import Shop

NAME = 'name = ConfigMap("a").metadata.name\n'
MISTAKES = {
    "raise RuntimeError('no region')": ["__main__.py:4: RuntimeError: no region"],
    "ConfigMap('a', data={": ["__main__.py:4: SyntaxError"],
    "while True: print('x' * 9999)": ["printed more than 32 MB", "endless loop"],
    "ConfigMap('a')\nConfigMap('a')": ['ConfigMap "a" (__main__.py:5)', "__main__.py:4"],
    "Deployment('web', spec={**pods(), 'replica': 2})": [
        'Deployment "web" (__main__.py:4): unknown field spec.replica',
        'Did you mean "replicas"?',
    ],
    "Deployment('web', spec=pods(replicas='two'))": ["__main__.py:4", "spec.replicas must be a number"],
    "pulumi.Config().require('region')": ["__main__.py:4", "stackdeck config set region VALUE"],
    NAME + "ConfigMap('b', data={'url': f'http://{name}'})": ["__main__.py:5", "Output.format"],
    NAME + "import json\nConfigMap('b', data={'a': json.dumps([name])})": [
        "__main__.py:6",
        "Output.json_dumps",
    ],
    "ConfigMap('b', metadata={'name': 'kube-root-ca.crt'})": ["already exists", "import_="],
    "k8s.helm.v3.Release('db', chart='db')": ["__main__.py:4", "there is no chart at db"],
    "k8s.yaml.v2.ConfigFile('app', file='app.yaml')": [
        "__main__.py:4",
        "can't read app.yaml",
    ],
    "k8s.core.v1.ConfigMapPatch('a', data={'a': '1'})": ["__main__.py:4", "a patch needs the metadata.name"],
    "k8s.kustomize.Directory('app', directory='.')": ["__main__.py:4", "kustomize can't build ."],
    "k8s.helm.v3.Chart('db', k8s.helm.v3.LocalChartOpts('.'))": ['Chart "db": there is no chart at .'],
    "k8s.yaml.ConfigGroup('app', yaml=['a: [1'])": [
        '__main__.py:4: ConfigGroup "app"',
        "not valid YAML at line 1",
    ],
    "k8s.yaml.ConfigGroup('app', yaml=['{apiVersion: v1, kind: Pod, metadata: {name: a}, spek: {}}'])": [
        '__main__.py:4: ConfigGroup "app": Pod has no argument "spek"'
    ],
    "pulumi.export('name', ConfigMap('a').metadata.nmae)": ["__main__.py:4", "nmae"],
    "pulumi.CustomResource('aws:s3/bucket:Bucket', 'b')": ["stackdeck plugin install resource aws"],
}


async def test_a_mistake_is_named_and_its_plan_cant_be_applied(shop, audit, backend, subtests):
    write(shop, 'ConfigMap("kept")')
    await shop.up()
    audit.requests()
    before = files_in(backend)

    for program, expected in MISTAKES.items():
        with subtests.test(program):
            write(shop, program)
            plan = await shop.stack.preview()
            [said] = (f"{error.headline}\n{error.hint}" for error in plan.errors)
            assert [words for words in expected if words not in said] == [], said
            with pytest.raises(StackdeckError, match="can't be applied"):
                await shop.stack.apply(plan)

    assert audit.writes() == []
    assert files_in(backend) == before
    write(shop, 'ConfigMap("kept")')
    assert not (await shop.preview()).has_work


async def test_a_program_that_hangs_is_stopped_at_its_line(shop, audit, monkeypatch):
    write(shop, 'ConfigMap("a")')
    await shop.preview()
    monkeypatch.setenv("STACKDECK_PROGRAM_TIMEOUT", "2")
    write(shop, 'ConfigMap("a")\nwhile True: pass')

    assert "__main__.py:5: the program made no progress for 2 s" in await refusal(shop)
    assert audit.writes() == []


@pytest.mark.parametrize("failure", ["1 / 0", "__import__('os')._exit(0)"])
async def test_a_program_that_fails_in_the_update_deletes_nothing_for_being_absent(shop, cluster, failure):
    write(shop, 'ConfigMap("old", metadata={"name": "old"}, data={"a": "1"})')
    await shop.up()
    write(
        shop,
        f"""
        new = ConfigMap("new", metadata={{"name": "new"}})
        new.metadata.uid.apply(lambda _: pulumi.runtime.is_dry_run() or {failure})
        """,
    )
    for approved in await shop.preview(), Request():
        report = await shop.stack.apply(approved)
        assert not report.update.succeeded
        assert objects(shop, cluster).keys() == {"old", "new"}

    made = uids(shop, cluster)["new"]
    shop.edit(failure, "None")
    assert (await shop.up()).update.counts == {"delete": 1, "same": 2}
    assert uids(shop, cluster) == {"new": made}


async def test_a_cluster_that_cant_be_reached_is_named_once(shop, backend):
    write(shop, 'for name in "abc": ConfigMap(name)')
    file = Path(os.environ["KUBECONFIG"])
    config = yaml.safe_load(file.read_text())
    before = files_in(backend)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        server = config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{deaf.getsockname()[1]}"
        file.write_text(yaml.safe_dump(config))
        assert f"can't reach the cluster at {server}: Connection refused" in await refusal(shop)

    file.unlink()
    assert "--sandbox" in await refusal(shop)
    assert files_in(backend) == before


def test_no_project_and_broken_yaml_are_named(offline_shop, backend, tmp_path):
    before = files_in(backend)
    empty = Shop(tmp_path / "empty")
    (empty.folder / "Pulumi.yaml").unlink()
    said = empty.run("up", "--yes", status=1).stderr
    assert "no Pulumi.yaml" in said
    assert "stackdeck new" in said

    (offline_shop.folder / "Pulumi.dev.yaml").write_text("config:\n  a: [1\n")
    assert "Pulumi.dev.yaml:" in offline_shop.run("up", "--yes", status=1).stderr
    (offline_shop.folder / "Pulumi.yaml").write_text("name: shop\n  runtime: python\n")
    assert "Pulumi.yaml:2" in offline_shop.run("up", "--yes", status=1).stderr
    assert files_in(backend) == before
