"""Finding the stacks that refer to one stack."""

import gzip

import pytest

from engine.model.readers import with_names_read
from engine.model.record import Record, Snapshot
from engine.model.references import STACK_REFERENCE, StackName
from engine.model.urn import Urn
from engine.model.values import Secret
from engine.secrets.passphrase import Keyring
from engine.secrets.provider import Vault
from engine.state.backend import StoreBackend
from engine.state.layout import META
from engine.state.readers import find_readers
from tests.state.samples import save

OUTPUTS = {"domain": "shop.test", "names": {"apps": "shop", "data": "shop-data"}, "size": 3}


@pytest.fixture
def backend(tmp_path):
    return StoreBackend.open(tmp_path.as_uri())


def refer(backend, label, target, names=None, inputs=None, outputs=OUTPUTS):
    project, stack = label.split("/")
    urn = Urn.of(stack, project, STACK_REFERENCE, "base")
    reference = Record(urn, True, target, outputs={"outputs": outputs}, external=True)
    user = Record(
        Urn.of(stack, project, "test:index:Thing", "user"),
        inputs={"spec": inputs, "unrelated": "shop"},
        dependencies=(urn,),
        property_dependencies={"spec": (urn,)},
    )
    snapshot = Snapshot((with_names_read(reference, names), user))
    return save(backend.stack(project, stack), snapshot, Vault(Keyring(["unknown to the reader"])))


def readers(backend):
    return find_readers(backend.store, backend.stack("base", "dev").layout)


def test_readers_are_found_in_any_project_by_each_form_of_the_name(backend):
    refer(backend, "apps/dev", "organization/base/dev", ["domain"], outputs={"key": Secret("hunter22")})
    refer(backend, "base/canary", "dev", [])
    refer(backend, "base/test", "organization/dev")
    refer(backend, "base/dev", "dev")
    refer(backend, "apps/prod", "organization/base/prod")
    refer(backend, "apps/canary", "dev")
    found = readers(backend)
    assert {str(each.stack): each.names for each in found.stacks} == {
        "apps/dev": {"domain"},
        "base/canary": set(),
        "base/test": None,
    }
    assert not found.unreadable


def test_in_the_flat_layout_a_stack_is_named_without_its_project(backend):
    backend.store.put(META, b"version: 0\n")
    refer(backend, "apps/web", "dev", ["domain"])
    refer(backend, "apps/other", "prod")
    assert [each.stack for each in readers(backend).stacks] == [StackName("apps", "web")]


def test_a_state_that_names_no_outputs_reads_those_whose_values_it_holds(backend):
    refer(backend, "apps/dev", "organization/base/dev", inputs=["https://www.shop.test/", "shop-data", 3])
    refer(backend, "data/dev", "organization/base/dev", inputs=["my-shop.test", "shop-data2"])
    found = readers(backend)
    assert found.clause(("domain",)) == "apps/dev reads and data/dev may read"
    assert found.clause(("names", "data")) == "apps/dev reads and data/dev may read"
    assert found.clause(("size",)) == "apps/dev and data/dev may read"
    assert found.stacks[1].held == set()


def test_a_stack_that_cannot_be_read_is_named_and_the_others_are_found(backend):
    stored = refer(backend, "apps/dev", "organization/base/dev", ["domain"]).load()
    backend.store.delete(stored.key)
    backend.store.put(f"{stored.key}.gz", gzip.compress(stored.data))
    backend.store.put(".pulumi/stacks/cut/dev.json", stored.data[:40])
    backend.store.put(".pulumi/stacks/old/dev.json.bak", stored.data)
    found = readers(backend)
    assert [str(each.stack) for each in found.stacks] == ["apps/dev"]
    [warning] = found.unreadable_warnings()
    assert "whether cut/dev reads this stack" in warning
    assert "not valid JSON" in warning


def test_a_store_that_cannot_be_listed_is_a_warning(backend, tmp_path):
    layout = backend.stack("base", "dev").layout
    (tmp_path / ".pulumi").mkdir(exist_ok=True)
    (tmp_path / ".pulumi/stacks").write_text("not a folder")
    [warning] = find_readers(backend.store, layout).removal_warnings()
    assert warning.startswith("it is not known which stacks read this one")
