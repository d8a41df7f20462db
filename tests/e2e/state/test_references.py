"""StackReference: the project `shop` reads what the project `db` exports."""

import pytest

from engine.model.record import Record, Snapshot
from engine.model.urn import Urn
from engine.model.values import Secret, reveal
from engine.secrets.passphrase import Keyring
from engine.secrets.provider import Vault
from engine.state.backend import StoreBackend
from tests.e2e.state.helpers import config_maps, files_in
from tests.state.samples import save
from tests.support.projects import PASSPHRASE

REFERENCE = 'db = pulumi.StackReference("organization/db/prod")\n'


@pytest.fixture
def export(backend):
    def write(passphrase=PASSPHRASE):
        root = Record(Urn.root("prod", "db"), outputs={"port": 5432, "password": Secret("hunter2")})
        save(
            StoreBackend.open(backend.as_uri()).stack("db", "prod"),
            Snapshot((root,)),
            Vault(Keyring([passphrase])),
        )

    return write


async def test_a_secret_stays_one_and_an_integer_stays_usable(shop, cluster, export, backend):
    export()
    shop.write(
        REFERENCE
        + 'k8s.core.v1.Service("db", spec={"ports": [{"port": db.require_output("port")}]},'
        + ' metadata={"annotations": {"pulumi.com/skipAwait": "true"}})\n'
        + 'k8s.core.v1.ConfigMap("login", data={"password": db.require_output("password")})\n'
        + 'pulumi.export("port", db.require_output("port"))\n'
        + 'pulumi.export("password", db.require_output("password"))\n'
    )
    shop.run("up", "--yes")
    assert shop.run("stack", "output", "--shell").stdout == "password='[secret]'\nport=5432\n"
    assert cluster.items(shop.path("services"))[0]["spec"]["ports"][0]["port"] == 5432
    assert [each["data"] for each in config_maps(shop, cluster).values()] == [{"password": "hunter2"}]
    assert b"hunter2" not in b"".join(files_in(backend).values())
    assert not (await shop.preview()).has_changes

    shop.write(
        REFERENCE + 'k8s.core.v1.ConfigMap("url", data={"a": db.get_output("port").apply("db:{}".format)})'
    )
    plan = await shop.preview()
    [step] = [step for step in plan.steps if step.urn.name == "url"]
    assert (reveal(step.new.inputs["data"]), plan.diagnostics) == ({"a": "db:5432"}, ())


async def test_another_passphrase_withholds_only_the_secret_outputs_and_says_so(offline_shop, export):
    export("another")
    offline_shop.write(REFERENCE + 'pulumi.export("port", db.require_output("port"))')
    plan = await offline_shop.preview()
    assert plan.new_outputs == {"port": 5432}
    [warning] = plan.diagnostics
    assert warning.message.endswith("secret outputs can't be used: password")


@pytest.mark.parametrize(
    "use",
    [
        'pulumi.export("url", db.get_output("password").apply(lambda text: f"db://app:{text}@db"))',
        'pulumi.ComponentResource("my:index:App", "app", {"auth": db.get_output("password").apply(encoded)})',
    ],
)
async def test_a_withheld_secret_output_is_never_deployed_as_none(offline_shop, export, use):
    export("another")
    encoded = 'import base64\nencoded = lambda text: base64.b64encode(f"app:{text}".encode()).decode()\n'
    offline_shop.write(REFERENCE + encoded + use)
    [error] = (await offline_shop.stack.preview()).errors
    assert "a secret output that this stack's passphrase can't decrypt: password" in error.message


@pytest.mark.parametrize(
    ("name", "message"), [("prod", 'no stack "prod" of shop'), ("acme/db/prod", "is not a stack name")]
)
async def test_a_reference_to_no_stack_is_an_error_at_its_line(offline_shop, name, message):
    offline_shop.write(f'pulumi.StackReference("{name}")')
    error = (await offline_shop.stack.preview()).errors[0]
    assert message in error.message
    assert str(error.location) == "__main__.py:3"
