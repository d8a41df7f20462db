"""The access levels of the facades."""

import inspect
from dataclasses import replace

import pytest

from engine.api.project import OpenProject
from engine.api.stack import Stack
from engine.gitops.cluster_stacks import ClusterStacks
from engine.model.access import Access, AccessError, needed_for, restricted
from engine.model.errors import PassphraseError
from engine.model.plan import ImportSpec, Kind, Request
from engine.model.references import StackName
from engine.operations.reading import MaskedLiveView
from engine.platform.projects import Platform

# Whoever has the token of `stackdeck serve` can call these. Add none that writes, or returns a secret for display.
READING = {
    OpenProject: "compare_stacks guard_of listed_name open overview selected shares_config stack_names summaries",
    Stack: "checkout close compare config forget_answers guard_reason history history_page holders is_guarded "
    "last_change live preview readers referenced release report require_writable snapshot stamp tags targets "
    "warm_up watcher",
    MaskedLiveView: "body close events has_outdated_reads read_objects is_loading live_snapshot logs sync usage",
    Platform: "backend_label checkout close commits_behind discover is_guarded overviews read_objects "
    "share_a_backend shared_watch stack using",
    ClusterStacks: "close pending",
}
UPDATING = {Stack: "apply prepare_action run_action", ClusterStacks: "approve request_run"}
LIMITED = Access.READ, Access.UPDATE


@pytest.mark.parametrize("access", LIMITED)
@pytest.mark.parametrize("facade", READING)
async def test_every_public_method_is_refused_unless_it_is_listed(facade, access):
    listed = f"{READING[facade]} {UPDATING.get(facade, '') if access is Access.UPDATE else ''}".split()
    methods = {name: each for name, each in inspect.getmembers(facade, inspect.isfunction) if name[0] != "_"}
    # It has nothing but its level, so a method that did any work first would fail in another way.
    empty = object.__new__(facade)
    empty._access = access

    assert {name for name, each in methods.items() if needed_for(each) <= access} == set(listed)
    for name in methods.keys() - set(listed):
        with pytest.raises(AccessError):
            await getattr(empty, name)(None, None)


def test_a_method_without_a_mark_needs_full_access():
    @restricted
    class Facade:
        _access = Access.UPDATE

        def added_later(self):
            return "done"

    with pytest.raises(AccessError, match="not allowed in the browser"):
        Facade().added_later()


@pytest.mark.parametrize("access", LIMITED)
async def test_the_level_reaches_all_that_a_platform_opens_and_no_argument_gets_around_it(
    offline_shop, access
):
    platform = Platform(offline_shop.folder.parent, access=access)
    platform.discover()
    project, stack = platform.projects["shop"], await platform.stack(StackName("shop", "dev"))
    adopt = ImportSpec(type="kubernetes:core/v1:Secret", name="a", id="default/a")

    assert stack.config() == {}
    for refused in (
        lambda: project.select("dev"),
        lambda: project.compare_stacks("dev", "dev", ask=True),
        lambda: stack.config(reveal=True),
        lambda: stack.snapshot(reveal=True),
        lambda: stack.live(lambda: None).shell("pod", "container"),
        lambda: stack.live(lambda: None).forward("pod", "80"),
        lambda: stack.preview(Request(Kind.IMPORT, adopt=adopt)),
    ):
        with pytest.raises(AccessError):
            await refused()
    with pytest.raises(AttributeError):
        stack.access = Access.FULL
    await platform.close()


async def test_an_error_keeps_its_places_and_loses_its_source_lines(offline_shop):
    offline_shop.write("1 / 0  # private remark")
    stack, events = OpenProject(offline_shop.folder, access=Access.UPDATE).open("dev"), []
    plan = await stack.preview(listener=events.append)
    await stack.close()

    assert [frame.location.path for frame in plan.errors[0].frames] == ["__main__.py"]
    assert plan.errors[0] in events
    assert "private remark" not in repr([plan, events])


async def test_the_past_is_not_shown_while_a_config_secret_cannot_be_opened(offline_shop, monkeypatch):
    offline_shop.write('pulumi.export("done", True)')
    await offline_shop.up()
    offline_shop.stack.set_config("password", "made-secret-later", secret=True)
    OpenProject(offline_shop.folder).create_stack("prod")
    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
    project = OpenProject(offline_shop.folder, access=Access.UPDATE)
    stack, in_a_terminal = project.open("dev"), OpenProject(offline_shop.folder).open("dev")

    for refused in (
        stack.snapshot,
        stack.history,
        lambda: stack.report(1),
        lambda: stack.compare(1, 1),
        lambda: stack.last_change(in_a_terminal.snapshot().records[0].urn, ()),
        lambda: stack.preview(Request(Kind.DESTROY)),
        lambda: project.compare_stacks("dev", "prod"),
    ):
        with pytest.raises(PassphraseError):
            await refused()


async def test_updating_takes_a_plan_that_is_no_import(offline_shop):
    stack = OpenProject(offline_shop.folder, access=Access.UPDATE).open("dev")
    plan = await stack.preview(Request(Kind.DESTROY))

    for refused in Request(), replace(plan, request=Request(Kind.IMPORT)):
        with pytest.raises(AccessError):
            await stack.apply(refused)
    assert not stack.history()
    await stack.close()
