"""An action is in the history, and nothing takes it for an update."""

import asyncio
import json
from functools import partial

import pytest
import yaml

from engine.api.project import OpenProject
from engine.model.errors import LockedError, OutcomeUnknownError
from engine.model.plan import Kind, Request
from engine.operations.overview import read_overview
from engine.providers.kubernetes import action_writes
from tests.e2e.kubernetes.helpers import refusal
from tests.support.peer import PEER, Pulumi
from tests.support.proxies import LOSE_ANSWER, faulty_proxy
from tests.support.pulumi_cloud import TOKEN
from tests.support.workloads import act, deploy, pod_of, prepare, restarts, workload
from tui.models.stored import StoredStack, read_stored
from tui.views.history import resource_history


@pytest.fixture(params=["file", "cloud"])
def either(request, shop):
    """`shop`, with its state in a folder or in the stand-in for Pulumi Cloud."""
    if request.param == "cloud":
        request.getfixturevalue("pulumi_cloud")
        (shop.folder / "Pulumi.dev.yaml").unlink(missing_ok=True)
        OpenProject(shop.folder).create_stack("dev")
    return shop


async def test_an_action_is_an_entry_that_deploys_nothing(either):
    shop = either
    shop.stack.set_config("size", "deployed")
    await deploy(shop, 'deployment("web", replicas=1)')
    shop.stack.set_config("size", "not deployed")
    records, urn = shop.stack.snapshot(), shop.urn("apps/v1:Deployment", "web")

    action = await act(shop, "scale", "web", replicas=2)

    entry, update = shop.stack.history()
    words = f"scale Deployment {shop.namespace}/web from 1 to 2"
    assert (entry.version, entry.kind, entry.succeeded, entry.user) == (2, "scale", True, update.user)
    assert (entry.message, entry.config) == (f"{words} on {action.target.label}", update.config)
    assert (shop.stack.snapshot(), shop.stack.report(2).steps, shop.stack.holders()) == (records, (), [])
    page = resource_history(urn, map(shop.stack.report, (2, 1)), 100)
    assert words in page[1].plain
    assert action.target.label in page[2].plain
    assert entry.message in shop.run("stack", "history", env={"COLUMNS": "300"}).stdout
    assert read_overview(shop.stack._state, None).last_update == update
    assert shop.stack.last_change(urn, ("spec", "replicas")).update.version == 1
    assert "2 is a scale, which deployed nothing" in await refusal(shop, kind=Kind.ROLLBACK, version=2)
    assert not (await shop.preview(kind=Kind.ROLLBACK, version=1)).has_work


async def test_an_action_hides_no_failed_update_and_no_edit_of_the_state(shop):
    await deploy(shop, 'deployment("web", min_ready_seconds=1)')
    shop.write((shop.folder / "__main__.py").read_text() + "raise ValueError")
    assert not (await shop.stack.apply(Request())).update.succeeded
    state = json.loads(shop.stack.export_state())
    state["deployment"]["resources"][-1]["inputs"]["spec"]["minReadySeconds"] = 7
    await shop.stack.import_state(json.dumps(state).encode(), "edited")

    await act(shop, "restart", "web")

    assert read_stored(shop.stack, StoredStack()).last_good_update.version == 1
    assert shop.stack.last_change(shop.urn("apps/v1:Deployment", "web"), ("spec", "minReadySeconds")) is None


async def test_a_plan_from_before_a_restart_still_applies(shop, cluster):
    await deploy(shop, 'deployment("web", replicas=1)')
    shop.edit('"web", replicas=1', '"web", replicas=2')
    plan = await shop.preview()

    await act(shop, "restart", "web")

    assert (await shop.stack.apply(plan)).update.version == 3
    assert workload(shop, cluster)["spec"]["replicas"] == 2


async def test_a_locked_stack_refuses_an_action_before_its_write(shop, cluster):
    await deploy(shop, 'deployment("web")')
    action, lock = await prepare(shop, "restart", "web"), shop.stack._state.lock()
    lock.acquire()
    try:
        with pytest.raises(LockedError, match="the stack is locked by") as caught:
            await shop.stack.run_action(action)
    finally:
        lock.release()

    assert "needs the lock for its history entry" in caught.value.diagnostic.hint
    assert (restarts(workload(shop, cluster)), len(shop.stack.history())) == ({}, 1)


async def test_a_write_that_is_cut_off_is_in_the_history_as_failed(either, cluster, monkeypatch):
    shop, real, written = either, action_writes.restart, asyncio.Event()
    await deploy(shop, 'deployment("web")')

    async def never_answered(*arguments, dry_run):
        await real(*arguments, dry_run=dry_run)
        if not dry_run:
            written.set()
            await asyncio.Event().wait()

    monkeypatch.setattr(action_writes, "restart", never_answered)
    running = asyncio.create_task(act(shop, "restart", "web"))
    await asyncio.wait([running, asyncio.create_task(written.wait())], return_when=asyncio.FIRST_COMPLETED)
    running.cancel()
    await asyncio.wait([running])

    assert restarts(workload(shop, cluster))
    assert [(each.kind, each.succeeded) for each in shop.stack.history()] == [
        ("restart", False),
        ("update", True),
    ]
    assert read_stored(shop.stack, StoredStack()).last_good_update is None
    shop.stack.require_writable()


async def test_a_lost_answer_is_no_failure_and_an_unknown_outcome_is_recorded(shop, cluster, tmp_path):
    config = yaml.safe_load((path := tmp_path / "kubeconfig").read_text())
    with faulty_proxy(config["clusters"][0]["cluster"]) as proxy:
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{proxy.server_port}"}
        path.write_text(yaml.safe_dump(config))
        await deploy(shop, 'deployment("web"), cron_job("report")')

        def lose(answers):
            faults = iter([LOSE_ANSWER] * answers)
            proxy.fault = lambda method, url: (
                None if method == "GET" or "dryRun" in url else next(faults, None)
            )

        lose(1)
        await act(shop, "run-now", "report", "CronJob")
        lose(1)
        await act(shop, "scale", "web", replicas=2)
        lose(9)
        with pytest.raises(OutcomeUnknownError) as caught:
            await act(shop, "restart", "web")

    assert len(cluster.items(shop.path("jobs", group="batch/v1"))) == 1
    assert restarts(workload(shop, cluster))
    assert "may have been made" in caught.value.diagnostic.hint
    assert [each.succeeded for each in shop.stack.history()] == [False, True, True, True]
    assert shop.stack.report(4).diagnostics == (caught.value.diagnostic,)


async def test_a_pod_whose_name_is_a_secret_is_found_and_stays_masked(shop, cluster):
    await deploy(shop, 'deployment("web")')
    pod = pod_of(shop, cluster, "web")
    name, pod["metadata"]["name"] = pod["metadata"]["name"], "[secret]"
    shop.stack.set_config("word", name, secret=True)

    action = await act(shop, "delete-pod", "web", pod=pod)

    assert pod_of(shop, cluster, "web", other_than=pod)
    assert action.label == f"Pod {shop.namespace}/[secret]"
    assert name not in f"{action} {shop.stack.report(2)}"


class TestWithPulumi:
    pytestmark = PEER

    async def test_pulumi_lists_an_action(self, either):
        await deploy(either, 'deployment("web")')
        await act(either, "restart", "web")
        run = partial(
            Pulumi(either.folder).run, "stack", "history", "-s", "dev", env={"PULUMI_ACCESS_TOKEN": TOKEN}
        )

        entry, _ = json.loads(run("--json"))

        assert (entry["kind"], entry["result"]) == ("update", "succeeded")
        assert entry["message"].startswith(f"restart Deployment {either.namespace}/web on ")
        assert entry["message"] in run()
