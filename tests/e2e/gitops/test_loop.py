"""From a commit to the cluster, with runs as child processes."""

import base64
import gzip
import json
import re
import shutil
from datetime import datetime

from tests.support.cluster import wait_for
from tests.support.gitops import CLAIM, PAGE, TIMEOUT_SECONDS, condition
from tests.support.projects import PASSPHRASE, Shop


def history(site, stack="web"):
    """As a person with the repository and the backend sees it."""
    environment = {"PULUMI_BACKEND_URL": site.backend.as_uri(), "PULUMI_CONFIG_PASSPHRASE": PASSPHRASE}
    return json.loads(
        Shop(site.repository.folder).run("history", "-s", stack, "--json", env=environment).stdout
    )


def test_a_commit_is_planned_approved_applied_and_destroyed(site):
    revision = site.repository.commit(
        f"""{PAGE}
key = pulumi.Output.secret("open sesame")
k8s.core.v1.Secret("key", metadata={{"name": "key"}}, string_data={{"key": key}})
pulumi.export("key", key)
pulumi.export("ports", [80, 443])
"""
    )
    controller = site.start()
    assert "isolates nothing" in controller.log
    site.add(
        config={"size": "$(HOME) $$"}, writeOutputsToSecret={"name": "out"}, destroyResourcesOnDeletion=True
    )

    plan = site.until("PlanPending")["plan"]
    assert re.fullmatch("plan-[0-9a-f]{24}", plan["pending"])
    assert plan["summary"] == "3 to create"
    assert site.config_map("web") is None
    assert plan["pending"] in site.event("PlanPending")["message"]
    stored = gzip.decompress(base64.b64decode(site.config_map("stackdeck-web")["binaryData"]["plan.json.gz"]))
    assert b"ciphertext" in stored
    assert b"open sesame" not in stored
    assert base64.b64encode(b"open sesame") not in stored

    site.change(approvePlan=plan["pending"])
    status = site.until("Applied")
    assert status["plan"] == {"lastApplied": plan["pending"]}
    assert status["lastAppliedRevision"] == revision
    assert [(each["type"], each["status"]) for each in status["conditions"]] == [("Ready", "True")]
    assert site.config_map("web")["data"] == {"color": "red", "size": "$(HOME) $$"}
    assert site.secret_data("out") == {"color": "red", "key": "open sesame", "ports": "[80,443]"}
    assert not site.config_map("stackdeck-web").get("binaryData")
    [update] = history(site)
    assert plan["pending"] in update["message"]

    site.run_again("UpToDate")
    site.remove()
    assert site.config_map("web") is None
    assert [each["kind"] for each in history(site)] == ["destroy", "update"]
    assert controller.stop() == 0
    assert "open sesame" not in controller.log


def test_only_the_whole_id_of_the_present_plan_approves_it(site):
    site.repository.commit(PAGE)
    site.start()
    site.add()
    old = site.until("PlanPending")["plan"]["pending"]

    site.change(approvePlan=old[:-1])
    assert site.until("PlanPending")["plan"]["pending"] == old

    site.repository.commit("raise ValueError")
    assert "plan" not in site.run_again("PlanFailed")
    site.repository.commit(PAGE)
    assert site.until("PlanPending")["plan"]["pending"] == old

    # The controller has not seen this commit when the approval comes.
    site.repository.commit(PAGE.replace("red", "blue"))
    site.change(approvePlan=old)
    new = site.until("PlanPending")["plan"]["pending"]
    assert new != old
    assert site.config_map("web") is None

    revision = site.repository.commit()
    site.change(approvePlan=new)
    assert site.until("Applied")["lastAppliedRevision"] == revision
    assert site.config_map("web")["data"]["color"] == "blue"


def test_drift_without_a_commit_gives_a_fresh_plan_to_approve(site):
    site.repository.commit(PAGE)
    site.start()
    site.add(interval="1s")
    seen = [site.until("PlanPending")["plan"]["pending"]]
    site.change(approvePlan=seen[-1])
    site.until("UpToDate")

    for color in "green", "black":
        site.cluster.patch(site.path("configmaps", "web"), {"data": {"color": color}}, "kubectl-edit")
        status = site.until("PlanPending", saying="Drift in ")
        assert status["plan"]["summary"] == "1 to update"
        assert status["plan"]["pending"] not in seen
        assert site.config_map("web")["data"]["color"] == color
        seen.append(status["plan"]["pending"])

        site.change(approvePlan=seen[-1])
        assert site.until("UpToDate")["plan"] == {"lastApplied": seen[-1]}
        assert site.config_map("web")["data"]["color"] == "red"
    assert site.event("DriftDetected")["type"] == "Warning"


def test_an_approval_that_was_used_does_not_approve_the_same_plan_again(site):
    site.repository.commit(PAGE)
    site.start()
    site.add(approvePlan="auto")
    site.until("Applied")
    site.change(approvePlan=None)
    site.until("UpToDate")
    ids = []
    for _ in range(2):
        site.cluster.delete(site.path("configmaps", "web"))
        ids.append(site.run_again("PlanPending")["plan"]["pending"])
        site.change(approvePlan=ids[-1])
        site.until("Applied")
    assert ids[0] != ids[1]


def test_a_bad_commit_changes_nothing_and_backs_off_until_it_is_mended(site, home):
    good = site.repository.commit(PAGE)
    site.start(DB_PASS="hunter22", DATABASE_URL="postgres://shop:swordfish@db/shop")
    site.add(approvePlan="auto")
    site.until("Applied")

    bad = site.repository.commit(
        """
        from os import environ
        print(environ["DB_PASS"], environ["DATABASE_URL"]); raise ValueError(environ["PULUMI_CONFIG_PASSPHRASE"])
        """
    )
    status = site.run_again("PlanFailed")
    assert re.search(r"__main__.py:4.*ValueError: \[secret]", condition(status)["message"])
    assert (status["lastAppliedRevision"], status["lastAttemptedRevision"]) == (good, bad)
    log = (home / f"stackdeck/controller/{site.namespace}/web/run.log").read_text()
    assert "[secret] postgres://shop:[secret]@db/shop" in log
    assert PASSPHRASE not in log
    assert site.event("PlanFailed")["type"] == "Warning"
    assert site.config_map("web")

    second = wait_for(
        lambda: (now := site.get()["status"])["lastRun"]["failures"] > 1 and now, "a retry", TIMEOUT_SECONDS
    )
    ends = [datetime.fromisoformat(each["lastRun"]["ended"]) for each in (status, second)]
    assert (ends[1] - ends[0]).total_seconds() >= 5
    assert condition(second, "Reconciling")["message"].endswith("after 10 s.")

    site.repository.commit(PAGE.replace("red", "blue"))
    assert site.until("Applied")["lastRun"]["failures"] == 0
    assert site.config_map("web")["data"]["color"] == "blue"


def test_a_stack_waits_for_what_it_depends_on_and_goes_before_it(site):
    site.repository.commit(PAGE)
    site.start()
    site.add("app", approvePlan="auto", dependsOn=[{"name": "base"}], destroyResourcesOnDeletion=True)
    site.until("DependencyNotReady", "app", "doesn't exist")
    site.add("base", approvePlan="auto", suspend=True, destroyResourcesOnDeletion=True)
    site.until("Suspended", "base")
    site.until("DependencyNotReady", "app", "is not ready")
    assert site.config_map("stackdeck-base") is site.config_map("stackdeck-app") is None

    site.change("base", suspend=False)
    site.until("Applied", "app")

    site.cluster.delete(site.stack_path("base"))
    site.until("DependantExists", "base")
    assert site.config_map("base")
    site.remove("app")
    wait_for(lambda: site.get("base") is None, "base to go", TIMEOUT_SECONDS)
    assert site.config_map("base") is site.config_map("app") is None


def test_deletion_leaves_the_resources_unless_asked_and_needs_no_source(site):
    site.repository.commit(PAGE)
    controller = site.start()
    site.add("kept", approvePlan="auto")
    site.add("web", approvePlan="auto", destroyResourcesOnDeletion=True)
    for name in "kept", "web":
        site.until("Applied", name)
    # A deletion destroys what the Stack made, whatever its spec has come to say.
    site.change(stack="kept")
    site.until("UpToDate")
    site.change(source={"git": {"url": "file:///nowhere", "secretRef": {"name": "gone"}}})

    site.remove("web")
    assert controller.stop() == 0
    site.remove("kept")
    assert site.config_map("web") is None
    assert site.config_map("kept")


def test_a_state_that_is_lost_does_not_pass_for_destroyed(site):
    site.repository.commit(PAGE)
    site.start()
    site.add(approvePlan="auto", destroyResourcesOnDeletion=True)
    site.until("Applied")
    shutil.rmtree(site.backend / ".pulumi")
    site.cluster.delete(site.stack_path("web"))
    site.until("PlanFailed", saying='has no stack "web"')
    site.change(destroyResourcesOnDeletion=False)
    wait_for(lambda: site.get() is None, "the Stack to go", TIMEOUT_SECONDS)
    assert site.config_map("web")


def test_outputs_are_chosen_and_renamed_and_never_overwrite_another_secret(site):
    site.repository.commit(f'{PAGE}pulumi.export("other", 1)')
    site.start()
    site.add(approvePlan="auto", writeOutputsToSecret={"name": "passphrase"})
    site.until("OutputsFailed", saying="is not this Stack's")
    assert site.secret_data("passphrase") == {"PULUMI_CONFIG_PASSPHRASE": PASSPHRASE}

    site.change(writeOutputsToSecret={"name": "out", "outputs": ["colour"]})
    site.until("OutputsFailed", saying='no output "colour"')
    site.change(writeOutputsToSecret={"outputs": ["color:COLOR"], "labels": {"team": "shop"}})
    site.until("UpToDate")
    assert site.secret_data("out") == {"COLOR": "red"}
    assert site.cluster.get(site.path("secrets", "out"))["metadata"]["labels"]["team"] == "shop"


def test_whatever_comes_from_a_secret_is_masked_whatever_its_name(site, home):
    site.secret("database", DSN="host=db user=shop pw=swordfish", LICENCE="0451-tiger")
    site.repository.commit(
        """
        from os import environ
        assert not [name for name in environ if name.startswith("STACKDECK_SECRET_")]
        print(environ["DB_DSN"]); raise ValueError(f"bad licence {environ['DB_LICENCE']}")
        """
    )
    controller = site.start()
    sources = [{"secretRef": {"name": "passphrase"}}, {"prefix": "DB_", "secretRef": {"name": "database"}}]
    site.add(envFrom=[*sources, {"secretRef": {"name": "absent", "optional": True}}])

    status = site.until("PlanFailed", saying="bad licence [secret]")

    log = (home / f"stackdeck/controller/{site.namespace}/web/run.log").read_text()
    shown = str([log, controller.log, status, site.event("PlanFailed"), site.config_map("stackdeck-web")])
    assert "swordfish" not in shown
    assert "tiger" not in shown


def test_a_replacement_that_loses_data_is_held_until_the_stack_allows_it(site):
    def claims():
        return [each["metadata"]["name"] for each in site.cluster.items(site.path("persistentvolumeclaims"))]

    site.repository.commit(CLAIM)
    site.start()
    site.add(approvePlan="auto", replace=["**::another"])
    site.until("Applied")
    site.repository.commit(CLAIM.replace("first", "second") + PAGE)

    status = site.run_again("PlanPending", saying="spec.replace")
    urn = status["plan"]["dataLoss"]
    assert urn.endswith(":PersistentVolumeClaim::data")
    assert urn in condition(status)["message"]
    site.change(approvePlan=status["plan"]["pending"], approveDataLoss="plan-0")
    assert site.until("PlanPending")["lastRun"]["failures"] == 0
    assert (claims(), site.config_map("web")) == (["first"], None)

    site.change(replace=[urn])
    site.until("Applied")
    assert claims() == ["second"]
    site.run_again("UpToDate")
