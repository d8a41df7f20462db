"""An install must never look successful when nothing was installed."""

import asyncio
import subprocess

import psutil
import pytest
import yaml

from engine.model.events import StepWaiting
from tests.e2e.helm.helpers import failure, inside, release, up_saying_yes
from tests.e2e.kubernetes.helpers import deployment, objects, refusal, step_of, write
from tests.support.cluster import wait_for
from tests.support.processes import is_alive
from tests.support.projects import STACKDECK, changes


async def test_a_failed_hook_fails_the_update_with_its_log_and_runs_again(shop, cluster, chart, helm):
    release(shop, "values={'hook': 'crash'}")
    assert inside(await shop.preview())["web-migrate"] == "create"

    said = await failure(shop)

    assert "helm: INSTALLATION FAILED: failed pre-install" in said
    assert "[simulated] exited with code 1" in said
    assert helm.releases() == {"web": ("failed", 1)}
    for _ in range(2):
        assert "failed pre-install" in await failure(shop)
    assert objects(shop, cluster) == {}

    shop.edit("crash", "busybox")
    await shop.up()
    assert helm.releases()["web"][0] == "deployed"
    assert list(objects(shop, cluster, "jobs", "batch/v1")) == ["web-migrate"]
    assert not (await shop.preview()).has_work


async def test_an_atomic_upgrade_that_times_out_is_undone_and_says_why(shop, cluster, chart, helm):
    release(shop, "atomic=True")
    await shop.up()
    release(shop, "atomic=True, timeout=4, values={'image': 'does-not-exist'}")
    events = []

    report = await shop.stack.apply(await shop.preview(), events.append)

    assert any(
        "pods ready: ImagePullBackOff" in each.status for each in events if isinstance(each, StepWaiting)
    )
    assert "has been rolled back" in report.diagnostics[0].message
    assert 'pulling image "does-not-exist"' in report.diagnostics[0].message
    assert deployment(shop, cluster)["spec"]["template"]["spec"]["containers"][0]["image"] == "nginx:1.27"
    assert changes(await shop.preview()) == {"web": "update"}
    release(shop, "atomic=True")
    assert not (await shop.preview()).has_work


# The kubeconfig stands for that of a managed cluster, which is known only once the cluster has been made.
THROUGH_AN_OUTPUT = """
import pathlib
managed = ConfigMap("managed")
kubeconfig = managed.metadata.uid.apply(lambda _: Output.secret(pathlib.Path("../inner").read_text()))
inner = Options(provider=k8s.Provider("inner", kubeconfig=kubeconfig))
k8s.helm.v3.Release("web", name="web", chart="./site", opts=inner)
"""


async def test_a_cluster_and_its_charts_in_one_update(shop, cluster, chart, helm, tmp_path):
    (tmp_path / "inner").write_text((tmp_path / "kubeconfig").read_text())
    write(shop, THROUGH_AN_OUTPUT + 'k8s.helm.v4.Chart("other", chart="./site", opts=inner)')

    plan = await shop.preview()

    assert inside(plan) == {"web-settings": "create", "web-web": "create"}
    assert await up_saying_yes(shop, plan) == ["create other-settings", "create other-web"]
    assert helm.releases() == {"web": ("deployed", 1)}
    assert not (await shop.preview()).has_work


async def test_a_want_of_rights_fails_the_update_in_helms_words(shop, cluster, chart, helm, tmp_path):
    account = cluster.create(shop.path("serviceaccounts"), {"metadata": {"name": "limited"}})["metadata"][
        "name"
    ]
    rules = [
        {"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["*"]},
        {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get"]},
    ]
    rbac = "rbac.authorization.k8s.io"
    cluster.create(shop.path("roles", group=f"{rbac}/v1"), {"metadata": {"name": account}, "rules": rules})
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": account},
        "subjects": [{"kind": "ServiceAccount", "name": account}],
    }
    cluster.create(shop.path("rolebindings", group=f"{rbac}/v1"), {"metadata": {"name": account}, **binding})
    config = yaml.safe_load((tmp_path / "kubeconfig").read_text())
    token = cluster.create(shop.path("serviceaccounts", f"{account}/token"), {"spec": {}})["status"]["token"]
    config["users"][0]["user"] = {"token": token}
    (tmp_path / "inner").write_text(yaml.safe_dump(config))
    write(shop, THROUGH_AN_OUTPUT)

    said = await failure(shop)

    assert 'Release "web"' in said
    assert 'resource "deployments" in API group' in said
    assert helm.releases() == {"web": ("failed", 1)}
    assert changes(await shop.preview()) == {"web": "update"}


@pytest.mark.parametrize(
    ("is_installed", "remedy"), [(True, "first rolled back to revision 1"), (False, "first uninstalled")]
)
async def test_a_release_that_a_kill_left_pending_is_cleared(shop, chart, helm, is_installed, remedy):
    if is_installed:
        release(shop, "skip_await=True")
        await shop.up()
    release(shop, "values={'image': 'does-not-exist'}")
    command = [*STACKDECK, "up", "--yes", "--skip-preview"]
    with subprocess.Popen(
        command, cwd=shop.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as killed:
        await asyncio.to_thread(next, (line for line in killed.stderr if b"ImagePull" in line))
        started = psutil.Process(killed.pid).children(recursive=True)
        killed.kill()
    wait_for(lambda: not any(map(is_alive, started)), "helm's end")
    assert helm.releases()["web"][0].startswith("pending")

    assert await shop.stack.recover({}) == ()
    release(shop, "values={'greeting': 'again'}, skip_await=True")
    plan = await shop.preview()

    assert remedy in " ".join(step_of(plan, "web").notes)
    assert (await shop.stack.apply(plan)).update.succeeded
    assert helm.releases()["web"][0] == "deployed"
    assert not (await shop.preview(refresh=True)).has_work


async def test_someone_elses_running_helm_is_left_alone(shop, chart, helm):
    release(shop, "skip_await=True")
    await shop.up()
    shop.edit("skip_await=True", "skip_await=True, values={'replicas': 2}")
    with subprocess.Popen(
        [helm.path, "upgrade", "web", chart, "--wait", "--set=image=does-not-exist"]
    ) as other:
        try:
            wait_for(lambda: helm.releases()["web"] == ("pending-upgrade", 2), "the other upgrade")
            assert "helm is working on" in await refusal(shop)
        finally:
            other.kill()


async def test_an_abandoned_install_is_recorded_and_needs_no_recovery(shop, chart, helm):
    release(shop, "values={'image': 'does-not-exist'}")
    stuck = asyncio.Event()

    def listen(event):
        if isinstance(event, StepWaiting) and "ImagePull" in event.status:
            stuck.set()

    update = asyncio.create_task(shop.stack.apply(await shop.preview(), listen))
    await stuck.wait()
    update.cancel()
    await asyncio.wait([update])

    shop.stack.require_writable()
    assert helm.releases() == {"web": ("failed", 1)}
    assert changes(await shop.preview()) == {"web": "update"}
