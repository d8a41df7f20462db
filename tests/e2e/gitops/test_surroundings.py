"""The schema, the command's refusals, the endpoints and the webhook."""

import hmac
import json
import os
import socket
from http.server import BaseHTTPRequestHandler

import pytest
from prometheus_client.parser import text_string_to_metric_families

from engine.gitops.install import definition
from tests.support.cluster import ClusterError, wait_for
from tests.support.gitops import PAGE, define
from tests.support.projects import Shop
from tests.support.serving import serving


@pytest.mark.parametrize(
    ("spec", "refusal"),
    [
        ({"source": None}, "give either source or sourceRef"),
        ({"sourceRef": {"kind": "Bucket", "name": "a"}}, "give either source or sourceRef"),
        ({"stack": "../other"}, "spec.stack"),
        ({"interval": "0s"}, "at least 1s"),
        ({"interval": "soon"}, "spec.interval"),
        ({"backend": "https://example.com"}, "spec.backend"),
        ({"backend": "postgres://app:hunter22@db/state"}, "can't hold a password"),
        ({"backend": "postgres://db/state?password=hunter22"}, "can't hold a password"),
        ({"backend": "s3://state", "stateClaimName": "state"}, "goes with a file:// backend"),
        ({"envFrom": [{"prefix": "A_"}]}, "either secretRef or configMapRef"),
        ({"dependsOn": [{"name": "other/web"}]}, r"dependsOn\[0].name"),
    ],
)
def test_the_api_server_refuses_a_wrong_spec(site, spec, refusal):
    with pytest.raises(ClusterError, match=f"^422.*{refusal}"):
        site.add(**spec)


def test_a_controller_that_cannot_work_says_so_and_ends(site):
    def refusal(*flags, **environment):
        environment = {"KUBECONFIG": str(site.cluster.kubeconfig)} | environment
        done = Shop(site.repository.folder).run("controller", "run", *flags, status=None, env=environment)
        assert done.returncode
        return done.stderr

    assert "needs --runner process" in refusal("--sandbox")
    assert "not the name of a namespace" in refusal("--watch=a/b")
    assert "STACKDECK_WEBHOOK_SECRET" in refusal(STACKDECK_WEBHOOK_URL="http://127.0.0.1:1")
    assert os.devnull in refusal(KUBECONFIG=os.devnull)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "can't listen" in refusal(f"--listen=127.0.0.1:{taken.getsockname()[1]}")


def test_a_pending_plan_and_an_ended_update_are_signed_posted_and_counted(site):
    heard, answers = [], [503]

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if not answers:
                heard.append((body, self.headers["X-Stackdeck-Signature"]))
            self.send_response(answers.pop() if answers else 204)
            self.end_headers()

    def figures():
        families = text_string_to_metric_families(controller.fetch("/metrics"))
        return {
            (each.name, *each.labels.values()): each.value for family in families for each in family.samples
        }

    site.repository.commit(f"{PAGE}import os\nassert 'signing key' not in str(os.environ)")
    with serving(Receiver) as address:
        controller = site.start(
            STACKDECK_WEBHOOK_URL=f"{address}/t0ken", STACKDECK_WEBHOOK_SECRET="signing key"
        )
        site.add()
        plan = site.until("PlanPending")["plan"]["pending"]
        site.run_again("PlanPending")
        assert figures()["stackdeck_stack_plan_pending", "web", site.namespace] == 1
        site.change(approvePlan=plan)
        wait_for(lambda: len(heard) == 2, "both notices")

    for body, signature in heard:
        assert signature == f"sha256={hmac.new(b'signing key', body, 'sha256').hexdigest()}"
    notices = [json.loads(body) for body, _ in heard]
    assert [(each["event"], each["reason"], each["plan"], each["name"]) for each in notices] == [
        ("plan-pending", "PlanPending", plan, "web"),
        ("update-ended", "Applied", plan, "web"),
    ]
    assert "it answered 503" in controller.log
    assert "t0ken" not in controller.log

    wait_for(lambda: figures()["stackdeck_stack_ready", "web", site.namespace], "the gauge")
    assert figures()["stackdeck_runs_total", "PlanPending"] == 2
    assert figures()["stackdeck_run_duration_seconds_count",] == 3
    site.remove()
    wait_for(lambda: site.namespace not in controller.fetch("/metrics"), "its gauges to go")


def test_a_controller_that_can_watch_no_more_ends_so_that_it_is_restarted(site):
    controller = site.start()
    site.add(suspend=True)
    site.until("Suspended")
    site.cluster.delete(
        path := "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/stacks.stackdeck.dev"
    )
    try:
        assert controller.process.wait(60) == 1
        assert "error: can't watch the Stacks any more" in controller.log
    finally:
        wait_for(lambda: site.cluster.get(path) is None, "the CRD to go")
        define(site.cluster, definition())
