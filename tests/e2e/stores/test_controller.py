"""The GitOps controller with its state on a server."""

import json

import pytest

from engine.gitops.cluster_stacks import ClusterStacks
from engine.gitops.controller.jobs import JobLauncher
from engine.gitops.resource import StackObject
from engine.model.errors import StackdeckError
from engine.state.backend import StoreBackend
from tests.support.gitops import PAGE


@pytest.mark.parametrize(
    "backend", ["gs://state", "azblob://state?storage_account=a", "postgres://a@db:5432/b"]
)
def test_a_stack_may_name_each_backend_and_run_as_a_job(site, backend):
    stack = StackObject(site.add(backend=backend))
    assert JobLauncher(None, "image", 60, "stackdeck").refusal(stack) == ""


async def test_a_password_in_a_secrets_url_serves_until_the_deletion_and_is_not_recorded(
    site, postgres_url, planted, monkeypatch
):
    site.repository.commit(PAGE)
    site.secret("state", PULUMI_BACKEND_URL=postgres_url)
    site.start()
    secrets = [{"secretRef": {"name": name}} for name in ("passphrase", "state")]
    site.add(backend=None, envFrom=secrets, destroyResourcesOnDeletion=True)
    plan = site.until("PlanPending")["plan"]["pending"]

    # As for a large plan. The workbench must not take the user's password to an address that only the run chose.
    site.cluster.patch(site.path("configmaps", "stackdeck-web"), {"binaryData": None})
    monkeypatch.setenv("KUBECONFIG", str(site.cluster.kubeconfig))
    stacks = await ClusterStacks.open(None, lambda: None)
    try:
        with pytest.raises(StackdeckError, match="which the Stack doesn't name"):
            await stacks.pending(StackObject(site.get()))
    finally:
        await stacks.close()

    site.change(approvePlan=plan)
    status = site.until("Applied")
    assert status["state"]["backend"].startswith("postgres://deployer@127.0.0.1:")
    planted.saw(
        "the cluster", json.dumps([site.get(), site.config_map("stackdeck-web"), site.event("Applied")])
    )

    site.remove()
    assert site.config_map("web") is None
    history = StoreBackend.open(postgres_url).stack(status["state"]["project"], "web").history
    assert [update.kind for update in history.updates()] == ["destroy", "update"]
