"""An admission webhook that is installed and used in the same update."""

import base64
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.node.scenarios import PROBE, container, failure, job, template, updating, workload
from tests.support.cluster import until
from tests.support.real_node import controller_image, images

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


def self_signed(host):
    """Gives the certificate and the key."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=webhook")
    day, now = timedelta(days=1), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem), private


@pytest.fixture
def write(shop, cluster, node):
    """Gives a function that writes the webhook's program, with a ConfigMap `page` that the webhook admits."""
    certificate, key = self_signed(f"web.{shop.namespace}.svc")
    files = {
        "server.pem": (certificate + key).decode(),
        "server.py": Path(__file__).with_name("admission_server.py").read_text(),
    }
    cluster.create(shop.path("secrets"), {"metadata": {"name": "webhook"}, "stringData": files})
    rule = {
        "operations": ["CREATE", "UPDATE"],
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "resources": ["configmaps"],
    }
    webhook = {
        "name": "colors.example.com",
        "clientConfig": {
            "service": {"namespace": shop.namespace, "name": "web", "port": 8080},
            "caBundle": base64.b64encode(certificate).decode(),
        },
        "rules": [rule],
        "objectSelector": {"matchLabels": {"checked-by": shop.namespace}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    main = container(
        # It is the one image that has Python.
        image=controller_image.loaded() if node == "real" else images.BUSYBOX,
        command=["python3", "/webhook/server.py"],
        readinessProbe=PROBE,
        volumeMounts=[{"name": "files", "mountPath": "/webhook"}],
    )
    volumes = [{"name": "files", "secret": {"secretName": "webhook"}}]

    def write(color="red", after="task, service", **pod):
        shop.write(
            workload(template(main, volumes=volumes, **pod))
            # The API server starts to call a new webhook a moment after storing it. This Job takes longer than that.
            + job(template(container("true")))
            + f"""
spec = {{"selector": {{"app": "web"}}, "ports": [{{"port": 8080}}]}}
service = k8s.core.v1.Service("web", metadata={{"name": "web"}}, spec=spec)
hook = k8s.admissionregistration.v1.MutatingWebhookConfiguration(
    "hook", metadata={{"name": "{shop.namespace}"}}, webhooks=[{webhook}]
)
k8s.core.v1.ConfigMap(
    "page",
    metadata={{"name": "page", "labels": {{"checked-by": "{shop.namespace}"}}}},
    data={{"color": "{color}"}},
    opts=pulumi.ResourceOptions(depends_on=[hook, {after}]),
)
"""
        )

    yield write
    cluster.delete(f"{CONFIGURATIONS}/{shop.namespace}")


def is_admitted(shop, cluster):
    return cluster.get(shop.path("configmaps", "page"))["metadata"]["labels"].get("admitted") == "yes"


@pytest.mark.both_nodes
async def test_a_webhook_admits_an_object_of_the_same_update_except_in_the_sandbox(
    shop, cluster, node, write
):
    write()

    if node == "simulated":
        assert await failure(shop) == (
            'the admission webhook "colors.example.com" can\'t answer, since the sandbox runs no containers'
        )
    else:
        await shop.up()
        assert is_admitted(shop, cluster)
        assert not (await shop.preview(refresh=True)).has_work


async def test_a_webhook_denies_an_object_of_the_same_update_in_its_own_words(shop, cluster, write):
    write("black")

    said = await failure(shop)

    assert 'admission webhook "colors.example.com" denied the request: black is not a color' in said
    assert cluster.get(shop.path("configmaps", "page")) is None


async def test_a_create_and_an_update_wait_for_a_webhook_whose_pod_has_not_started(shop, cluster, write):
    def pods(phase):
        return cluster.items(f"{shop.path('pods')}?labelSelector=app=web&fieldSelector=status.phase={phase}")

    for color in "red", "blue":
        write(color, after="task", schedulingGates=[{"name": "test"}])

        async with updating(shop) as update:
            await update.says('waiting for the admission webhook "colors.example.com"')
            [pod] = await until(lambda: pods("Pending"), "the webhook's pod")
            cluster.patch(shop.path("pods", pod["metadata"]["name"]), {"spec": {"schedulingGates": None}})
            await update.success()

        assert is_admitted(shop, cluster)
        assert cluster.get(shop.path("configmaps", "page"))["data"] == {"color": color}
        cluster.delete(shop.path("pods", pod["metadata"]["name"]))
        await until(lambda: not pods("Running"), "the pod to end")
