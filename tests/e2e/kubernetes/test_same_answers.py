"""The warm path and its caches give the plan that a new process gives on the stock SDK."""

import pytest

from engine.api.project import OpenProject
from tests.support.python_sdks import make_venv

PROGRAM = """
import json, os, pathlib
from parts import Site, SIZE

config, Options = pulumi.Config(), pulumi.ResourceOptions

def stamp(args):
    if args.type_.endswith(":ConfigMap"):
        data = {**args.props.get("data", {}), "stamp": "one"}
        return pulumi.ResourceTransformResult({**args.props, "data": data}, args.opts)

def label(args):
    if args.type_.endswith(":Service"):
        args.props["metadata"] = {"labels": {"by": "transformation"}}
        return pulumi.ResourceTransformationResult(args.props, args.opts)

token = k8s.core.v1.Secret("token", string_data={"password": config.require_secret("password")})
site = Site("site", Options(transforms=[stamp], transformations=[label]))
files = k8s.core.v1.ConfigMap(
    "files",
    data={"motd_text": pathlib.Path("motd.txt").read_text(), "mode": os.environ["MODE"], "size": str(SIZE)},
    opts=Options(aliases=[]),
)
user = k8s.core.v1.ConfigMap(
    "user",
    data={
        "address": site.service.spec.cluster_ip,
        "uid": files.metadata["uid"],
        "both": pulumi.Output.all(token.metadata.name, files.data).apply(lambda it: json.dumps(it, sort_keys=True)),
        "hidden": pulumi.Output.secret("planted").apply(str.upper),
    },
)
k8s.apps.v1.Deployment(
    "web",
    spec=k8s.apps.v1.DeploymentSpecArgs(
        replicas=0,
        selector={"matchLabels": {"app_name": "web"}},
        template={
            "metadata": k8s.meta.v1.ObjectMetaArgs(labels={"app_name": "web"}),
            "spec": {
                "node_selector": {"disk_type": "ssd"},
                "volumes": [],
                "priority_class_name": None,
                "containers": (
                    {
                        "name": "web",
                        "image": "nginx:1.27",
                        "env_from": [{"config_map_ref": {"name": user.metadata.name}}],
                        "ports": [k8s.core.v1.ContainerPortArgs(container_port=80)],
                    },
                ),
            },
        },
    ),
)
pulumi.export("all", {"port": site.service.spec.ports[0].target_port, "data": token.data, "files": files.id})
"""

PARTS = """
import pulumi
import pulumi_kubernetes as k8s

SIZE = 1

class Site(pulumi.ComponentResource):
    def __init__(self, name, opts):
        super().__init__("shop:index:Site", name, None, opts)
        inside = pulumi.ResourceOptions(parent=self)
        k8s.core.v1.ConfigMap("page", data={"title": "home"}, opts=inside)
        self.service = k8s.core.v1.Service("front", spec={"ports": [{"port": 80}]}, opts=inside)
        self.register_outputs({"address": self.service.spec.cluster_ip})
"""


def answer(plan):
    steps = {step.key: step for step in plan.steps}
    gists = {
        key: (
            step.op,
            step.changed,
            step.notes,
            step.reasons,
            new and (new.inputs, new.outputs, new.location),
        )
        for key, step in steps.items()
        for new in [step.new]
    }
    edges = {key: (step.record.parent, set(step.record.needs())) for key, step in steps.items()}
    return gists, edges, plan.new_outputs, set(plan.diagnostics), plan.basis.sources, plan.id


@pytest.mark.parametrize("sdk", ["pinned", "3.200"])
async def test_after_each_kind_of_edit(shop, monkeypatch, sdk):
    make_venv(shop.folder / "venv", sdk=sdk)
    shop.write(PROGRAM)
    (shop.folder / "parts.py").write_text(PARTS)
    (shop.folder / "motd.txt").write_text("hello")
    monkeypatch.setenv("MODE", "calm")
    shop.stack.set_config("password", "swordfish", secret=True)
    project, seen = OpenProject(shop.folder), []

    async def compare():
        # The third preview is the first that every cache serves.
        await shop.preview()
        await shop.preview()
        warm = await shop.preview()
        stock = project.open("dev")
        try:
            with monkeypatch.context() as patch:
                patch.setenv("STACKDECK_STOCK_SDK", "1")
                assert answer(warm) == answer(await stock.preview())
        finally:
            await stock.close()
        assert answer(warm)[0] not in seen
        seen.append(answer(warm)[0])

    await compare()
    await shop.up()
    await compare()

    shop.edit("SIZE = 1", "SIZE = 2", "parts.py")
    shop.edit('"stamp": "one"', '"stamp": "two"')
    await compare()

    shop.edit("SIZE = 2", "SIZE = 1", "parts.py")
    shop.edit("hello", "adieu", "motd.txt")
    monkeypatch.setenv("MODE", "wild")
    shop.stack.set_config("password", "marlinspike", secret=True)
    await compare()

    shop.edit('    "files",', '    "renamed",')
    shop.edit("aliases=[]", 'aliases=[pulumi.Alias(name="files")]')
    shop.edit('spec={"ports"', 'spec={"cluster_ip": "None", "ports"', "parts.py")
    await compare()
