"""The words for drift and health."""

from dataclasses import replace

import pytest

from engine.model.drift import Drift, FieldDrift
from engine.model.live import Health, LiveObject
from engine.model.paths import format_path
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import ABSENT, Secret
from engine.planning.diff import differences
from tui.views.drift import drift_lines, drift_summary
from tui.views.live import LiveResource, resource_cells, status_page

URN = Urn("urn:pulumi:dev::shop::kubernetes:apps/v1:Deployment::web")


def deployment(**env):
    containers = [{"name": "app", "env": [{"name": name, "value": value} for name, value in env.items()]}]
    return {"spec": {"template": {"spec": {"containers": containers}}}}


def drift_between(old, new):
    return tuple(FieldDrift.at(*each, "kubectl", new) for each in differences(old, new))


def live(health, status):
    return LiveObject(URN, None, "Deployment", "web", health, status)


def test_a_drift_line_names_list_entries_and_gives_the_values():
    fields = drift_between(deployment(A="1", LOG_LEVEL="info"), deployment(A="1", LOG_LEVEL="debug"))

    assert fields[0].field == "spec.template.spec.containers[0].env[1].value"
    assert drift_lines([Drift(URN, fields)])[1].plain.endswith(
        "  containers[app].env[LOG_LEVEL].value changed by kubectl  info → debug"
    )


def test_a_removed_entry_is_not_named_after_the_one_that_took_its_place():
    [removed] = drift_between(deployment(A="1", B="2"), deployment(B="2"))

    assert format_path(removed.path).endswith("env[A]")


def test_an_added_entry_is_not_named_once_its_name_is_masked():
    [added] = drift_between(deployment(A="1"), deployment(A="1", hunter2="2"))
    masked = replace(added, live=added.live | {"name": Secret("hunter2")})

    assert format_path(added.path).endswith("env[hunter2]")
    assert "hunter2" not in f"{masked.named} {masked.path}"


def test_names_are_kept_for_an_object_inside_a_release():
    [field] = drift_between(deployment(A="1"), deployment(A="2"))
    inner = field.inside(("Deployment/a.b",))

    assert inner.field == '["Deployment/a.b"].spec.template.spec.containers[0].env[0].value'
    assert format_path(inner.path) == '["Deployment/a.b"].spec.template.spec.containers[app].env[A].value'


@pytest.mark.parametrize(
    ("fields", "summary"),
    [
        ([FieldDrift("spec.replicas", 1, 3, "")], "drift in replicas  1 → 3"),
        ([FieldDrift("data.a", "x" * 60, "y", "")], "drift in data.a"),
        ([FieldDrift("data.a", ABSENT, Secret("x"), "")], "drift in data.a  + [secret]"),
        ([FieldDrift("data.a", 1, 2, ""), FieldDrift("data.b", 1, 2, "")], "drift in data.a and 1 more"),
    ],
)
def test_a_row_has_the_values_of_drift_only_where_they_fit(fields, summary):
    assert drift_summary(URN.type, fields).plain == summary


def test_a_failure_comes_before_drift_and_on_one_line():
    failing = live(Health.FAILING, "it crashed:\n  twice")
    item = LiveResource(None, failing, failing, (FieldDrift("spec.replicas", 1, 3, ""),))

    assert resource_cells(item).status.plain == "it crashed: twice · drift in replicas  1 → 3"


def test_the_parent_of_a_missing_object_says_missing_once():
    item = LiveResource(Record(URN), None, live(Health.MISSING, "missing"))

    assert [line.plain for line in status_page(item, [])[:2]] == ["! missing", "  in Deployment web"]


def test_the_last_error_keeps_its_lines():
    item = LiveResource(Record(URN, init_errors=("it timed out\nno such image",)), None)

    assert [line.plain for line in status_page(item, [])[-2:]] == ["  it timed out", "  no such image"]
