"""A Stack whose backend's password is only in Pulumi.yaml."""

from engine.gitops import plans
from engine.gitops.messages import RunOutcome, RunReport
from engine.model.backend_url import public_url
from engine.project.project import load_project
from engine.state.backend import StoreBackend
from tests.support.cluster import wait_for
from tests.support.gitops import PAGE, TIMEOUT_SECONDS
from tests.support.store_servers import POSTGRES_PASSWORD

PROJECT = "name: shop\nruntime: python\nbackend: {{url: '{}'}}\n"


def test_a_deletion_takes_the_password_from_the_project(site, postgres_url):
    (file := site.repository.folder / "Pulumi.yaml").write_text(PROJECT.format(postgres_url))
    site.repository.commit(PAGE)
    controller = site.start()
    site.add(backend=None, approvePlan="auto", destroyResourcesOnDeletion=True)
    assert site.until("Applied")["state"]["backend"] == public_url(postgres_url)

    # Another backend's password is not sent to this one.
    file.write_text(PROJECT.format(f"{postgres_url}&table=other"))
    site.repository.commit()
    site.cluster.delete(site.stack_path("web"))
    site.until("PlanFailed", saying="PGPASSWORD")
    assert site.config_map("web")

    file.write_text(PROJECT.format(postgres_url))
    site.repository.commit()
    site.change(interval="2h")
    wait_for(lambda: site.get() is None, "the Stack to go", TIMEOUT_SECONDS)
    assert site.config_map("web") is None
    assert POSTGRES_PASSWORD not in controller.log
    # The search for leaks would find it there.
    file.unlink()


def test_a_large_plan_is_kept_and_discarded_with_the_projects_password(postgres_url, tmp_path, monkeypatch):
    monkeypatch.setattr(plans, "MAX_IN_CLUSTER", 0)
    (tmp_path / "Pulumi.yaml").write_text(PROJECT.format(postgres_url))
    report = RunReport("1", RunOutcome.PENDING, project="shop", stack="web", backend=public_url(postgres_url))
    project, state = load_project(tmp_path), StoreBackend.open(postgres_url).stack("shop", "web")
    project.file.unlink()

    assert plans.keep(b"plan", report, project) == {}
    assert state.pending_plan()
    plans.discard(report, project)
    assert state.pending_plan() is None
