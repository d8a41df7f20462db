"""The controller as `install` prints it, and its Jobs, each under its own account's real rights.

The API server accepts their pods under the strictest Pod Security Standard, and `Pod` then runs them as processes.
"""

import os
import subprocess
from pathlib import Path

import pytest

from tests.e2e.gitops.pods import ACCOUNT, Pod, running_pods
from tests.support.cluster import Cluster, ClusterError, wait_for
from tests.support.gitops import GATED, PAGE, TIMEOUT_SECONDS, condition
from tests.support.projects import STACKDECK

STRICT = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}


def next_pod(site):
    [body] = wait_for(lambda: running_pods(site, site.namespace), "a Job's pod", TIMEOUT_SECONDS)
    return Pod(site, body)


def kubectl(site, *arguments, given="", status=0):
    command = [
        Path(os.environ["STACKDECK_TOOLS"], "kubectl"),
        f"--kubeconfig={site.cluster.kubeconfig}",
        *arguments,
    ]
    done = subprocess.run(command, input=given, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stdout


@pytest.fixture
def installed(site):
    """Gives a function that starts a replica. The Stack's account `deployer` is the one from the manual."""
    own = site.cluster.namespace()
    for namespace in own, site.namespace:
        site.cluster.patch(f"/api/v1/namespaces/{namespace}", STRICT)
    flags = "--image=stackdeck:endless", f"--namespace={own}", f"--watch={site.namespace}", f"--watch={own}"
    kubectl(
        site,
        "apply",
        "-f-",
        given=subprocess.check_output([*STACKDECK, "controller", "install", *flags], text=True),
    )
    manual = (Path(__file__).parents[3] / "docs/gitops.md").read_text()
    [account] = [block for block in manual.split("```yaml\n")[1:] if "kind: RoleBinding" in block]
    kubectl(site, "apply", f"--namespace={site.namespace}", "-f-", given=account.partition("```")[0])

    def start(*flags):
        start.pod = pod = Pod(site, wait_for(lambda: running_pods(site, own), "the controller's pod")[0])
        return site.launch([*pod.command(), "--listen=127.0.0.1:0", *flags], pod.environment)

    start.namespace = own
    yield start
    site.close()
    site.cluster.delete(f"/apis/apps/v1/namespaces/{own}/deployments/stackdeck-controller")


def add_claim(site):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    site.cluster.create(site.path("persistentvolumeclaims"), {"metadata": {"name": "state"}, "spec": spec})


def test_each_run_is_a_job_under_the_stacks_account_with_state_on_s3(site, installed, bucket_url):
    # Each pod has another token, which must not give another plan.
    site.repository.commit(f"{PAGE}open({str(ACCOUNT / 'token')!r}).read()")
    site.secret("aws", **{name: text for name, text in os.environ.items() if name.startswith("AWS_")})
    first = installed()
    site.add(
        backend=bucket_url,
        serviceAccountName="deployer",
        envFrom=[{"secretRef": {"name": name}} for name in ("passphrase", "aws")],
        writeOutputsToSecret={"name": "web-outputs"},
        destroyResourcesOnDeletion=True,
    )
    assert next_pod(site).run() == 0
    site.change(approvePlan=site.until("PlanPending")["plan"]["pending"])

    # A Job goes on without the controller, and the next one takes it up and starts no second.
    pod = next_pod(site)
    assert first.stop() == 0
    second = installed()
    assert pod.run() == 0
    site.until("Applied")
    assert site.config_map("web")["data"]["color"] == "red"
    assert site.secret_data("web-outputs") == {"color": "red"}
    wait_for(lambda: not site.cluster.items(site.path("jobs", group="batch/v1")), "its Job to be removed")
    assert site.event("Applied")["type"] == "Normal"
    columns = kubectl(site, "get", "stacks", f"--namespace={site.namespace}").split()
    assert columns[:9] == ["NAME", "READY", "REASON", "PENDING", "CHANGES", "AGE", "web", "True", "Applied"]

    site.cluster.delete(site.stack_path("web"))
    assert next_pod(site).run() == 0
    wait_for(lambda: site.get() is None, "the Stack to go")
    assert site.config_map("web") is None
    assert "WARNING" not in first.log + second.log

    asking = "auth", "can-i", f"--as=system:serviceaccount:{installed.namespace}:stackdeck-controller"
    for right in "get secrets", "create configmaps", "create rolebindings":
        assert kubectl(site, *asking, f"--namespace={site.namespace}", *right.split(), status=1) == "no\n"


def test_a_repositorys_code_has_only_the_rights_of_the_stacks_account(site, installed):
    site.repository.commit(f'{PAGE}k8s.core.v1.ServiceAccount("more")')
    add_claim(site)
    installed()
    site.add(stateClaimName="state", approvePlan="auto")
    assert next_pod(site).run() == 1
    site.until("RunFailed", saying="needs get, create and patch on the ConfigMap")
    assert site.config_map("web") is None

    site.change(serviceAccountName="deployer")
    # A retry may have begun under the other account.
    while (pod := next_pod(site)).account != "deployer":
        pod.run()
    assert pod.run() == 1
    message = condition(site.until("UpdateFailed"))["message"]
    assert f"system:serviceaccount:{site.namespace}:deployer" in message
    assert (site.backend / ".pulumi").is_dir()
    job = site.cluster.items(site.path("jobs", group="batch/v1"))[0]["spec"]["template"]["spec"]
    assert {"name": "state", "mountPath": str(site.backend)} in job["containers"][0]["volumeMounts"]
    assert {"name": "state", "persistentVolumeClaim": {"claimName": "state"}} in job["volumes"]


def test_what_a_job_could_not_do_safely_is_refused_before_there_is_one(site, installed):
    installed()
    site.add("loose")
    status = site.until("InvalidSpec", "loose", "must outlive its pod")
    assert condition(status, "Stalled")["status"] == "True"
    site.add(
        "foreign", stateClaimName="state", envFrom=[{"secretRef": {"name": "a", "namespace": "default"}}]
    )
    site.until("InvalidSpec", "foreign", "only to its own")
    assert not site.cluster.items(site.path("jobs", group="batch/v1"))

    ours, site.namespace = site.namespace, installed.namespace
    site.add("inside", stateClaimName="state", serviceAccountName="stackdeck-controller")
    site.until("InvalidSpec", "inside", "the controller's namespace")
    site.remove("inside")
    site.namespace = ours


def test_a_job_that_cannot_start_or_does_not_end_says_why(site, installed):
    add_claim(site)
    installed("--timeout=8")
    site.add("slow", stateClaimName="state")
    site.add("keyless", stateClaimName="state", envFrom=[{"secretRef": {"name": "missing"}}])
    wait_for(
        lambda: (
            '"missing" not found'
            in condition(site.get("keyless")["status"], "Reconciling").get("message", "")
        ),
        "the reason for the wait",
    )
    site.until("RunFailed", "slow", "longer than specified deadline")


def test_a_job_that_has_not_begun_gives_way_to_a_changed_spec(site, installed):
    site.repository.commit(PAGE)
    add_claim(site)
    installed()
    site.add(stateClaimName="typo", serviceAccountName="deployer", approvePlan="auto")
    wait_for(lambda: site.cluster.items(site.path("pods")), "a pod that waits for its claim")
    site.change(stateClaimName="state", approvePlan=None)
    assert next_pod(site).run() == 0
    site.until("PlanPending")
    assert "changed before its Job began" in site.event("RunFailed")["message"]


def test_a_namespace_where_it_has_no_rights_does_not_stop_it_in_the_others(site, installed):
    assert "leaving out elsewhere" in installed("--watch=elsewhere").log
    site.add(suspend=True)
    site.until("Suspended")


def test_after_a_pod_was_killed_halfway_a_later_one_takes_over_its_lock_and_journal(site, installed, request):
    site.repository.commit(GATED)
    add_claim(site)
    installed()
    site.add(stateClaimName="state", serviceAccountName="deployer", approvePlan="auto")
    with next_pod(site).running() as process:
        gate = wait_for(lambda: site.config_map("gate"), "the update to reach the gate", TIMEOUT_SECONDS)
        # Linux would give its number to the next pod's, and so show that this one has ended.
        pids = os.open(f"/proc/{process.pid}/ns/pid_for_children", os.O_RDONLY)
        request.addfinalizer(lambda: os.close(pids))
        process.kill()
    site.open_gate()
    assert "The update was interrupted" in site.event("RunFailed")["message"]

    # Nothing shows that a process in another pod is dead, until its heartbeat has been silent for a minute.
    assert next_pod(site).run() == 1
    site.event("Locked")
    while next_pod(site).run():
        pass
    site.until("Applied")
    site.event("Recovered")
    assert site.config_map("gate")["metadata"]["uid"] == gate["metadata"]["uid"]
    assert site.config_map("last")


def test_the_controller_goes_on_with_a_new_token_when_its_old_one_is_void(site, installed):
    def is_void():
        try:
            return not as_old.get(site.stack_path())
        except ClusterError as error:
            return error.status == 401

    installed()
    as_old = Cluster(site.cluster.kubeconfig, installed.pod.token)
    pods = wait_for(
        lambda: len(found := running_pods(site, installed.namespace)) == 2 and found, "both replicas"
    )
    [other] = [each for each in pods if each["metadata"]["name"] != installed.pod.name]
    installed.pod.give_token(other)
    site.cluster.delete(f"/api/v1/namespaces/{installed.namespace}/pods/{installed.pod.name}")
    wait_for(is_void, "the old token to be refused", TIMEOUT_SECONDS)

    site.add(suspend=True)
    site.until("Suspended")
    site.event("Suspended")
