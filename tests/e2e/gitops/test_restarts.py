"""A controller that dies, one that is stopped, and two at once."""

from tests.support.cluster import wait_for
from tests.support.gitops import GATED, PAGE, TIMEOUT_SECONDS, condition
from tests.support.processes import is_alive


def halfway(site):
    wait_for(lambda: site.config_map("gate"), "the update to reach the gate", TIMEOUT_SECONDS)
    wait_for(lambda: condition(site.get()["status"])["reason"] == "Applying", "the status to say so")
    assert site.config_map("last") is None
    return {name: site.config_map(name)["metadata"]["uid"] for name in ("first", "gate")}


def test_after_a_kill_halfway_the_next_controller_goes_on_from_the_journal(site):
    site.repository.commit(GATED)
    first = site.start()
    site.add(approvePlan="auto", destroyResourcesOnDeletion=True)
    made = halfway(site)
    first.kill()

    site.open_gate()
    site.start()
    site.until("Applied")
    assert {name: site.config_map(name)["metadata"]["uid"] for name in made} == made
    assert site.config_map("last")
    assert "The update was interrupted" in site.event("RunFailed")["message"]
    assert "was interrupted" in site.event("Recovered")["message"]

    site.remove()
    assert site.config_map("first") is site.config_map("gate") is site.config_map("last") is None


def test_a_run_dies_with_its_controller_and_the_rest_of_an_approved_plan_is_approved_again(site):
    site.repository.commit(GATED)
    first = site.start()
    site.add()
    approved = site.until("PlanPending")["plan"]["pending"]
    site.change(approvePlan=approved)
    halfway(site)
    runs = first.process.children(recursive=True)
    assert runs
    first.process.kill()
    wait_for(lambda: not any(map(is_alive, runs)), "the run to end")

    site.open_gate()
    site.start()
    rest = site.until("PlanPending")["plan"]["pending"]
    assert rest != approved
    assert site.config_map("last") is None
    site.change(approvePlan=rest)
    site.until("Applied")
    assert site.config_map("last")


def test_a_controller_that_is_stopped_lets_the_running_step_end_and_starts_no_more(site, home):
    site.repository.commit(GATED)
    controller = site.start()
    site.add(approvePlan="auto")
    halfway(site)
    controller.process.terminate()
    log = home / f"stackdeck/controller/{site.namespace}/web/run.log"
    wait_for(lambda: "stopping" in log.read_text(), "the run to hear of it")
    site.open_gate()
    assert controller.process.wait(TIMEOUT_SECONDS) == 0
    site.until("UpdateFailed")
    assert site.config_map("last") is None

    site.start()
    site.until("Applied")
    assert site.config_map("last")


def test_a_deletion_waits_for_the_running_update(site):
    site.repository.commit(GATED)
    site.start()
    site.add(approvePlan="auto")
    halfway(site)
    site.cluster.delete(site.stack_path("web"))
    assert site.get()
    site.open_gate()
    wait_for(lambda: site.get() is None, "the Stack to go", TIMEOUT_SECONDS)
    assert site.config_map("last")


def test_two_replicas_never_work_on_one_stack_at_once(site):
    """Each run of the program notes the run that it belongs to, and the other replica's runs can't be alive."""
    notes = site.folder / "notes"
    site.repository.commit(
        f"""{PAGE}
import os, psutil
run = next(each for each in psutil.Process().parents() if "work" in each.cmdline())
with open({str(notes)!r}, "a+") as notes:
    notes.seek(0)
    others = [int(line.split()[1]) for line in notes if line.split()[0] == pulumi.get_stack()]
    is_alone = not any(psutil.pid_exists(pid) for pid in others if pid != run.pid)
    print(pulumi.get_stack(), run.pid, run.ppid(), is_alone, file=notes)
"""
    )
    replicas = [site.start("--max-runs=1") for _ in range(2)]
    for name in "a", "b":
        site.add(name, approvePlan="auto", interval="1s")

    def lines():
        return [line.split() for line in notes.read_text().splitlines()] if notes.exists() else []

    pids = {str(each.process.pid) for each in replicas}
    wait_for(
        lambda: len(lines()) >= 10 and {line[2] for line in lines()} == pids,
        "runs by both",
        2 * TIMEOUT_SECONDS,
    )
    assert {line[3] for line in lines()} == {"True"}
    for each in replicas:
        assert "Locked" not in each.log
        assert "RunFailed" not in each.log
