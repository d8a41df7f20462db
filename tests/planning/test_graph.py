from hypothesis import given, settings, strategies

from engine.model.record import Record
from engine.model.urn import Urn
from engine.planning.deletes import deleted_with_owners, wait_for_owners
from engine.planning.graph import Graph, in_snapshot_order, integrity_errors


def urn(name):
    return Urn.of("dev", "shop", "a:b:C", str(name))


def record(name, *needs, **fields):
    return Record(urn(name), dependencies=tuple(map(urn, needs)), **fields)


def names(records):
    return [each.urn.name + "~" * each.pending_delete for each in records]


def test_each_record_comes_after_what_it_needs_and_a_leftover_after_its_successor():
    records = [record("db", pending_delete=True), record("web", "db"), record("db"), record("cron")]

    assert names(in_snapshot_order(dict(enumerate(records)))) == ["db", "web", "cron", "db~"]


def test_an_edge_to_what_is_gone_is_dropped_and_an_orphan_goes_to_the_root():
    root = Record(Urn.root("dev", "shop"))
    orphan = record("web", "gone", parent=urn("gone"), deleted_with=urn("gone"))

    assert in_snapshot_order({0: root, 1: orphan})[1] == record("web", parent=root.urn)


def test_flaws_names_each_thing_that_pulumi_would_refuse():
    provider = Record(Urn.of("dev", "shop", "pulumi:providers:a", "p"), True, "1")
    records = [record("web", "db", provider=provider.ref), record("db"), record("db"), provider]

    found = "\n".join(integrity_errors(records))

    assert all(words in found for words in ("uses the provider", f"needs {urn('db')}", "is there twice"))


def test_a_chain_of_any_length_is_ordered_without_recursion():
    chain = {number: record(number, number + 1) for number in range(5000)}

    assert Graph(chain).ordered() == list(reversed(chain))
    assert Graph(chain).dependents([4999]) == list(reversed(range(4999)))


@settings(derandomize=True, deadline=None, database=None)
@given(strategies.lists(strategies.sets(strategies.integers(0, 7), max_size=3), max_size=8))
def test_any_tangle_gives_a_valid_snapshot_and_an_order_of_deletes_that_ends(edges):
    records = {number: record(number, *needs) for number, needs in enumerate(edges)}

    listed, order = in_snapshot_order(records), Graph(records).deletion_order(records)

    assert (integrity_errors(listed), len(listed), order.keys()) == ([], len(records), records.keys())
    for position, blockers in enumerate(order.values()):
        assert set(blockers) <= set(list(order)[:position])


def test_a_circle_costs_only_an_edge_that_is_on_it():
    records = dict(enumerate([record("a", "b"), record("b", "a", "c"), record("c"), record("d", "a")]))

    assert sum(len(each.dependencies) for each in in_snapshot_order(records)) == 3


def test_records_that_are_deleted_with_each_other_are_deleted_for_real():
    records = {0: record("a", deleted_with=urn("b")), 1: record("b", deleted_with=urn("a"))}

    assert deleted_with_owners(records, records, records.keys(), lambda index: True) == {}


def test_what_a_deleted_with_resource_needs_waits_for_its_owner():
    records = dict(
        enumerate([record("owner"), record("disk"), record("child", "disk", deleted_with=urn("owner"))])
    )
    order = Graph(records).deletion_order(records)

    wait_for_owners(order, {2: 0})

    assert order[1] == [2, 0]


def test_a_circle_of_leftovers_is_broken_where_the_user_had_moved_on_to_a_successor():
    def taking(name, source, **fields):
        return record(
            name, source, pending_delete=True, property_dependencies={"link": (urn(source),)}, **fields
        )

    db = taking("db", "web", created="1", modified="1")
    web = taking("web", "db", created="0", modified="3", parent=urn("db"))
    graph = Graph(dict(enumerate([db, web, record("db", created="2"), record("web", created="4")])))

    assert graph.deletion_order([0, 1]) == {0: [], 1: [0]}


def test_a_delete_waits_for_what_used_the_object_through_a_read():
    leftovers = [record("web", "view", pending_delete=True), record("db", pending_delete=True)]
    graph = Graph(dict(enumerate([*leftovers, record("db"), record("view", "db", external=True)])))

    assert graph.deletion_order([0, 1]) == {0: [], 1: [0]}
