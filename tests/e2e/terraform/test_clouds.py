"""The real azurerm and google providers check a program. Neither is ever configured, so neither calls anyone.

Their config holds a value that a preview doesn't know, and such a provider only validates.
"""

import pytest

from engine.providers.terraform.process import TerraformProcess
from tests.e2e.terraform.helpers import write
from tests.support.projects import changes
from tests.support.terraform import offer

# A resource's line is the one that calls its class.
START = """
class Declare(pulumi.CustomResource):
    def __init__(self, type_, name, /, **inputs):
        super().__init__(f"terraform:{type_.partition('_')[0]}:{type_}", name, inputs, cloud)

def provider(name, **config):
    return Options(provider=pulumi.ProviderResource("terraform", name, {"source": name, "config": config}))

later = tf("random_uuid", "later").id
"""

AZURE = """
cloud = provider("azurerm", subscription_id=later, features={})
group = Declare("azurerm_resource_group", "group", name="shop", location="japaneast")
there = {"resource_group_name": group.name, "location": group.location}
Declare("azurerm_virtual_network", "network", name="shop", address_space=["10.0.0.0/16"], **there)
storage = {"account_tier": "Standard", "account_replication_type": "LRS", "network_rules": {"default_action": "Deny"}}
Declare("azurerm_storage_account", "files", name="shopfiles", **storage, **there)
"""

GOOGLE = """
cloud = provider("google", project=later, region="asia-northeast1")
network = Declare("google_compute_network", "network", name="shop", auto_create_subnetworks=True)
rules = [{"action": {"type": "Delete"}, "condition": {"age": 30}}]
Declare("google_storage_bucket", "files", name="shop-files", location="ASIA", lifecycle_rule=rules)
parts = {"boot_disk": {"mode": "READ_WRITE"}, "network_interface": [{"network": network.id}]}
Declare("google_compute_instance", "server", name="web", machine_type="e2-micro", **parts)
"""

# What is changed into what, the resource that is then wrong, and what is said.
AZURE_MISTAKES = [
    ('"shopfiles"', '"Shop Files"', "files", "name: "),
    ('"Deny"', '"Maybe"', "files", "network_rules[0].default_action: "),
    ("address_space=", "address_spaces=", "network", "unknown attribute address_spaces"),
    (', location="japaneast"', ", location=None", "group", "location is required"),
]
GOOGLE_MISTAKES = [
    ('name="shop",', 'name="Shop Net",', "network", "name: "),
    ('"READ_WRITE"', '"SIDEWAYS"', "server", "boot_disk[0].mode: "),
    ('"age"', '"ages"', "files", "lifecycle_rule[0].condition[0].ages"),
    ('machine_type="e2-micro", ', "", "server", "machine_type is required"),
]


@pytest.fixture(autouse=True)
def never_configured(monkeypatch):
    """Gives the calls made. Even a mistake in the engine must not let a cloud's provider look for credentials."""
    calls, call = [], TerraformProcess.call

    def guarded(process, method, request):
        if process.title != "the provider random":
            calls.append(method)
            assert method in ("GetProviderSchema", "ValidateResourceConfig")
        return call(process, method, request)

    monkeypatch.setattr(TerraformProcess, "call", guarded)
    return calls


@pytest.mark.parametrize(
    ("name", "program", "resources", "mistakes"),
    [
        ("azurerm", AZURE, {"group", "network", "files"}, AZURE_MISTAKES),
        ("google", GOOGLE, {"network", "files", "server"}, GOOGLE_MISTAKES),
    ],
    ids=["azurerm", "google"],
)
async def test_a_valid_program_passes_and_a_mistake_names_its_attribute_and_line(
    shop, never_configured, name, program, resources, mistakes
):
    offer(name)
    write(shop, START + program)
    assert changes(await shop.preview()).items() >= dict.fromkeys(resources, "create").items()
    assert never_configured.count("ValidateResourceConfig") == len(resources)

    for right, wrong, resource, expected in mistakes:
        write(shop, START + program.replace(right, wrong))
        [error] = (await shop.stack.preview()).errors
        assert (error.urn.name, error.location.path) == (resource, "__main__.py")
        assert expected in error.message
        line = (shop.folder / "__main__.py").read_text().splitlines()[error.location.line - 1]
        assert f'", "{resource}", ' in line
