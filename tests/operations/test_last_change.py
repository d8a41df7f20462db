"""The update that last changed a property."""

import shutil

import pytest

from engine.model.errors import StackdeckError
from engine.model.git import Commit
from engine.model.parts import PARTS, Part
from engine.model.paths import ORDER, ListEntry
from engine.model.plan import Kind
from engine.model.values import ABSENT, MASK, Secret
from engine.planning.parts import with_parts
from engine.secrets.passphrase import Keyring
from engine.state.lock import user_name
from tests.support.cloud import CloudProvider, Fault
from tests.support.cloud_bench import urn
from tests.support.cloud_program import GROUP, component, thing
from tests.support.repositories import Repo

HIDDEN = Secret(MASK)


def change(bench, *path, of=None, plan=None):
    origin = bench.stack.last_change(of or urn("web"), path, plan)
    return origin and (origin.update.version, origin.old, origin.new)


def as_pulumi_wrote_it(bench):
    """Pulumi records no steps."""
    bench.store.files = {key: data for key, data in bench.store.files.items() if "/updates/" not in key}


def without_passphrase(bench):
    bench.session.state_keys = bench.session.config_keys = Keyring()


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


@pytest.fixture(params=["stackdeck", "pulumi"])
def written(request):
    return as_pulumi_wrote_it if request.param == "pulumi" else lambda bench: None


async def test_each_property_names_the_update_that_set_added_changed_or_removed_it(bench, written):
    await bench.up(thing("web", size=1, tier="a", old=True))
    await bench.up(thing("web", size=2, tier="a", old=True, new=0))
    await bench.up(thing("web", size=2, tier="a", new=0, zone="b"))
    await bench.up()
    written(bench)
    assert change(bench, "tier") == (1, ABSENT, "a")
    assert change(bench, "size") == (2, 1, 2)
    assert change(bench, "new") == (2, ABSENT, 0)
    assert change(bench, "old") == (3, True, ABSENT)
    assert [bench.stack.last_change(urn("web"), (key,)).created for key in ("tier", "new")] == [True, False]
    assert (change(bench, "never"), change(bench, "size", of=urn("other"))) == (None, None)


async def test_it_names_the_person_and_the_commit_with_secrets_masked(bench):
    repo = Repo.init(bench.folder)
    bench.stack.set_config("password", "hunter2-hunter2", secret=True)
    bench.declare(thing("web", size=1))
    commit = repo.commit("Use hunter2-hunter2")
    await bench.up()
    repo.commit("Later")
    origin = bench.stack.last_change(urn("web"), ("size",))
    assert (origin.update.user, origin.commit) == (user_name(), Commit(commit, "Ana", "Use [secret]"))
    shutil.rmtree(repo.folder / ".git")
    origin = bench.stack.last_change(urn("web"), ("size",))
    assert (origin.update.commit, origin.commit) == (commit, None)


async def test_list_entries_are_matched_by_name(bench):
    await bench.up(thing("web", env=env(a=1, b=1)))
    await bench.up(thing("web", env=env(a=1, b=2)))
    await bench.up(thing("web", env=env(b=2, a=1)))
    await bench.up(thing("web", env=env(c=1, b=2, a=1)))
    assert (
        change(bench, "env", 1, "value") == change(bench, "env", ListEntry("name", "b"), "value") == (2, 1, 2)
    )
    assert change(bench, "env", ORDER) == (3, "a, b", "b, a")
    bench.declare(thing("web", env=env(a=5, d=1)))
    plan = await bench.preview()
    assert change(bench, "env", 0, "value", plan=plan) == (1, ABSENT, 1)
    assert change(bench, "env", 1, "value", plan=plan) is None


async def test_an_entry_whose_key_changes_in_place_is_the_same_entry(bench):
    await bench.up(thing("web", rules=[{"host": "a.test", "weight": 1}]))
    await bench.up(thing("web", rules=[{"host": "b.test", "weight": 1}]))
    assert change(bench, "rules", 0, "host") == (2, "a.test", "b.test")
    assert change(bench, "rules", 0, "weight") == (1, ABSENT, 1)


async def test_moves_are_followed_in_the_history_the_state_and_the_plan(bench, written):
    await bench.up(thing("old", size=1))
    await bench.up(thing("old", size=2))
    await bench.up(component("site"), thing("web", size=2, parent="site", aliases=(urn("old"),)))
    await bench.stack.rename(moved := urn("web", parent=urn("site", GROUP)), "renamed")
    await bench.up(component("site"), thing("renamed", size=2, parent="site"))
    written(bench)
    assert change(bench, "size", of=moved.renamed("renamed")) == (2, 1, 2)
    bench.declare(thing("web", size=3, aliases=(moved.renamed("renamed"),)))
    assert change(bench, "size", plan=await bench.preview()) == (2, 1, 2)


async def test_a_move_that_also_replaces_is_followed(bench):
    await bench.up(thing("old", size=1, zone="a"))
    await bench.up(thing("web", size=1, zone="b", aliases=(urn("old"),)))
    assert (change(bench, "size"), change(bench, "zone")) == ((1, ABSENT, 1), (2, "a", "b"))


async def test_a_resource_that_was_deleted_and_created_again_starts_anew(bench, written):
    await bench.up(thing("web", size=1))
    await bench.destroy()
    await bench.up(thing("web", size=1))
    written(bench)
    assert change(bench, "size") == (3, ABSENT, 1)


@pytest.mark.parametrize(("fault", "version"), [(Fault.UNREADY, 2), (Fault.REFUSED, 1)])
async def test_a_failed_step_counts_only_if_its_write_went_through(bench, cloud, fault, version):
    await bench.up(thing("web", size=1, token=Secret("first-token")))
    bench.declare(thing("web", size=2, token=Secret("second-token")))
    cloud.fail("update web", fault)
    assert not (await bench.apply()).update.succeeded
    without_passphrase(bench)
    assert (change(bench, "size")[0], change(bench, "token")[0]) == (version, version)


async def test_drift_is_attributed_to_the_refresh_that_found_it(bench, cloud):
    await bench.up(thing("web", size=1))
    cloud.change(bench.object("web"), size=9)
    await bench.up(kind=Kind.REFRESH)
    assert change(bench, "size") == (2, 1, 9)


@pytest.mark.parametrize("has_passphrase", [True, False])
async def test_a_secret_is_followed_and_masked_with_or_without_the_passphrase(bench, has_passphrase):
    for size, token in (1, "first-token"), (1, "second-token"), (2, "second-token"):
        await bench.up(thing("web", size=size, auth={"user": "ana", "token": Secret(token)}))
    if not has_passphrase:
        without_passphrase(bench)
    origin = bench.stack.last_change(urn("web"), ("auth", "token"))
    assert (origin.update.version, origin.old, origin.new, origin.uncertain) == (2, HIDDEN, HIDDEN, False)
    assert change(bench, "auth") == (2, *[{"user": "ana", "token": HIDDEN}] * 2)


async def test_a_secret_in_pulumis_history_is_uncertain_without_the_passphrase(bench):
    for size in 1, 2, 2:
        await bench.up(thing("web", size=size, token=Secret("first-token")))
    as_pulumi_wrote_it(bench)
    assert change(bench, "token") == (1, ABSENT, HIDDEN)
    without_passphrase(bench)
    origin = bench.stack.last_change(urn("web"), ("token",))
    assert (origin.update.version, origin.uncertain) == (2, True)


async def test_a_value_that_became_a_secret_later_is_masked_in_older_states(bench):
    for token in "first-token", "second-token", Secret("second-token"):
        await bench.up(thing("web", token=token))
    assert change(bench, "token") == (2, HIDDEN, HIDDEN)


async def test_a_part_has_a_history_of_its_own_across_a_move(bench, monkeypatch):
    outputs = CloudProvider._outputs

    def with_objects(self, found, record):
        parts = (Part("kubernetes:apps/v1:Deployment", *each) for each in record.inputs["objects"].items())
        return outputs(self, found, record) | {PARTS: [each.as_value() for each in parts]}

    monkeypatch.setattr(CloudProvider, "_outputs", with_objects)
    await bench.up(thing("old", objects={"a": {"replicas": 1}}))
    await bench.up(thing("old", objects={"a": {"replicas": 2}}))
    both = {"a": {"replicas": 2}, "b": {"replicas": 5}}
    await bench.up(thing("web", objects=both, aliases=(urn("old"),)))
    plan = await bench.preview()
    parts = {step.urn.name: step.urn for step in with_parts(plan.steps)}
    assert change(bench, "replicas", of=parts["web:a"]) == (2, 1, 2)
    assert change(bench, "replicas", of=parts["web:b"], plan=plan) == (3, ABSENT, 5)


async def test_no_update_is_blamed_for_what_the_history_does_not_show(bench):
    await bench.up(thing("web", size=1, tier="a"))
    await bench.up(thing("web", size=2, tier="a"))
    await bench.stack.import_state(bench.stack.export_state().replace(b'"size": 2', b'"size": 7'), "edited")
    assert change(bench, "size") is None
    del bench.store.files[min(key for key in bench.store.files if key.endswith(".checkpoint.json"))]
    with pytest.raises(StackdeckError, match="the state after update 1 is no longer in the backend"):
        change(bench, "tier")
    del bench.store.files[min(key for key in bench.store.files if key.endswith(".history.json"))]
    assert change(bench, "tier") is None
