"""The decisions of the Bicep provider that need neither the compiler nor a server."""

import json

import pytest

from engine.model.errors import StackdeckError
from engine.model.plan import Target
from engine.model.values import UNKNOWN, Secret
from engine.providers.bicep.declarations import kept_types
from engine.providers.bicep.failures import explained
from engine.providers.bicep.resources import holds_data, part_of, type_and_name
from engine.providers.bicep.settings import Settings
from engine.providers.bicep.sources import sources_of
from engine.providers.bicep.stack import template_outputs
from engine.providers.bicep.template import Template
from engine.providers.bicep.what_if import forecast
from tui.views.confirmation import target_noun

GROUP = "/subscriptions/s/resourceGroups/rg"
SITE, DISK = f"{GROUP}/providers/Microsoft.Web/sites/app", f"{GROUP}/providers/Microsoft.Compute/disks/d"
GUID = "00000000-1111-2222-3333-444444444444"


@pytest.mark.parametrize(
    ("path", "name", "has_data"),
    [
        ("", "rg", True),
        ("/providers/Microsoft.Sql/servers/a/databases/b", "rg/a/b", True),
        ("/providers/microsoft.keyvault/VAULTS/a", "rg/a", True),
        ("/providers/Microsoft.DBforPostgreSQL/flexibleServers/a", "rg/a", True),
        ("/providers/Microsoft.Sql/servers/a/firewallRules/b", "rg/a/b", False),
        ("/providers/Microsoft.Network/routeTables/a", "rg/a", False),
        (
            "/providers/Microsoft.KeyVault/vaults/a/providers/Microsoft.Insights/diagnosticSettings/b",
            "rg/vaults/a/b",
            False,
        ),
    ],
)
def test_an_id_gives_a_name_and_says_whether_it_holds_data(path, name, has_data):
    assert (type_and_name(GROUP + path)[1], holds_data(GROUP + path)) == (name, has_data)


def test_sources_are_found_through_modules_imports_and_loads(tmp_path):
    (tmp_path / "m").mkdir()
    (tmp_path / "bicepconfig.json").write_text("{}")
    (tmp_path / "main.bicep").write_text(
        "import {\n  a\n} from 'types.bicep'\nmodule m /* here */ 'm/m.bicep' = {}\nmodule r 'br/public:x:1' = {}"
    )
    (tmp_path / "m/m.bicep").write_text(
        "var a = '${sys.loadTextContent('../it\\'s.txt')}'", encoding="utf-16"
    )

    found = sources_of(tmp_path / "main.bicep")

    names = {"main.bicep", "types.bicep", "m/m.bicep", "it's.txt", "bicepconfig.json", "m/bicepconfig.json"}
    assert (set(found.files), found.is_complete) == ({str(tmp_path / each) for each in names}, True)


def test_a_computed_path_makes_the_sources_incomplete(tmp_path):
    (tmp_path / "a.txt").write_text("")
    (tmp_path / "main.bicep").write_text("var path = 'a.txt'\nvar a = loadTextContent(path)")

    found = sources_of(tmp_path / "main.bicep")

    assert not found.is_complete
    assert str(tmp_path / "a.txt") in found.files


def test_secure_members_and_outputs_are_secret():
    template = Template(
        {
            "definitions": {
                "login": {
                    "properties": {"next": {"$ref": "#/definitions/login"}, "key": {"type": "securestring"}}
                }
            },
            "parameters": {"logins": {"type": "array", "items": {"$ref": "#/definitions/login"}}},
            "variables": {"all": "[string(parameters('logins'))]"},
            "outputs": {
                "Token": {"type": "securestring"},
                "withheld": {"type": "secureObject"},
                "derived": {"type": "string", "value": "[base64(variables('all'))]"},
                "plain": {"type": "int", "value": 1},
            },
        }
    )
    outputs = {"token": {"value": "t"}, "withheld": {}, "derived": {"value": "d"}, "plain": {"value": 1}}

    assert template.is_secure("logins")
    assert template_outputs({"properties": {"outputs": outputs}}, template) == {
        "outputs": {"plain": 1},
        "secretOutputs": {"Token": Secret("t"), "derived": Secret("d")},
    }


def module(template, **parameters):
    properties = {
        "expressionEvaluationOptions": {"scope": "inner"},
        "parameters": {name: {"value": each} for name, each in parameters.items()},
        "template": {"parameters": {name: {"type": "string"} for name in parameters}, **template},
    }
    return {"type": "Microsoft.Resources/deployments", "properties": properties}


def test_a_secret_is_followed_through_loops_defaults_and_modules():
    echo = module({"outputs": {"echo": {"value": "[parameters('a')]"}}}, a="[parameters('key')]")
    values = {
        "loop": "[variables('each')]",
        "default": "[parameters('url')]",
        "echoed": "[reference('m').outputs.echo.value]",
        "all": "[reference('m').outputs]",
        "listed": "[listkeys('a', '1').key]",
        "plain": "[reference('m').outputs.other.value]",
    }
    document = {
        "parameters": {"key": {"type": "securestring"}, "url": {"defaultValue": "[parameters('key')]"}},
        "variables": {"copy": [{"name": "each", "input": "[base64(parameters('key'))]"}]},
        "resources": [echo],
        "outputs": {name: {"value": each} for name, each in values.items()},
    }

    assert Template(document).secret_outputs == values.keys() - {"plain"}


@pytest.mark.parametrize(
    ("name", "change", "value", "is_kept"),
    [
        ("[parameters('p')]", {}, "a", True),
        ("[parameters('p')]", {}, "b", False),
        ("fixed", {}, "b", True),
        ("fixed", {"condition": False}, "a", False),
        ("fixed", {"resourceGroup": "other"}, "a", False),
        ("fixed", {"copy": {"count": 0}}, "a", False),
        ("[reference('m').outputs.name.value]", {}, "a", False),
    ],
)
def test_a_type_is_kept_only_if_nothing_that_decides_its_ids_can_differ(name, change, value, is_kept):
    site = module({"resources": [{"type": "A/b", "name": "[parameters('name')]"}]}, name=name)
    old, new = (Template({"resources": [each]}) for each in (site, site | change))

    assert kept_types(old, {"p": {"value": "a"}}, new, {"p": {"value": value}}) == (
        {"a/b"} if is_kept else set()
    )


def test_only_what_ifs_own_changes_are_shown_and_the_value_under_a_secret_is_hidden():
    change = {
        "resourceId": SITE.upper(),
        "changeType": "Modify",
        "before": {"etag": "1", "tags": {"a.b": "1"}, "properties": {"key": "old", "tier": "a"}},
        "after": {"tags": {"a.b": "2"}, "properties": {"key": "[parameters('key')]", "tier": "b"}},
        "delta": [
            {"path": "tags.a.b", "propertyChangeType": "Modify"},
            {"path": "properties.key", "propertyChangeType": "Modify"},
            {"path": "properties.tier", "propertyChangeType": "NoEffect"},
        ],
    }

    found = forecast({"changes": [change]}, Template({}), [SITE], [], {})

    assert found.before[0].body["properties"]["key"] == Secret("old")
    assert found.after[0].body == {
        "id": SITE,
        "etag": "1",
        "tags": {"a.b": "2"},
        "properties": {"key": UNKNOWN, "tier": "a"},
    }


@pytest.mark.parametrize(("managed", "is_deleted"), [([DISK], True), ([DISK, SITE], False)])
def test_an_incomplete_what_if_deletes_only_if_no_managed_resource_is_in_doubt(managed, is_deleted):
    result = {"changes": [{"resourceId": "[reference('a').name]", "changeType": "Unsupported"}]}

    found = forecast(result, Template({"resources": [{"type": "Microsoft.Web/sites"}]}), managed, [], {})

    assert (found.deleted, found.detached) == (([part_of(DISK)], []) if is_deleted else ([], [part_of(DISK)]))


def test_a_subscription_is_not_called_a_cluster():
    azure, cluster = Settings.of({"subscriptionId": GUID}).target, Target("", "", "east (https://east)")

    assert [target_noun(each) for each in ([azure], [cluster], [azure, cluster])] == [
        "target",
        "cluster",
        "target",
    ]


def test_an_error_in_json_inside_a_message_is_unwrapped():
    inner = json.dumps({"error": {"code": "Taken", "message": "The name is taken."}})
    error = {"code": "DeploymentFailed", "target": SITE, "details": [{"code": "Conflict", "message": inner}]}

    assert explained(error) == "sites rg/app: The name is taken. (Taken)"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "no Azure subscription is set"),
        ({"subscriptionId": "Production"}, "not a GUID"),
        ({"subscriptionId": GUID, "endpoint": "http://localhost"}, "must be an https URL"),
        ({"subscription": GUID}, "no setting subscription"),
    ],
)
def test_wrong_settings_are_refused(config, message):
    with pytest.raises(StackdeckError, match=message):
        Settings.of(config)
