"""The comparison of two stacks, from records that are built without a provider."""

import pytest

from engine.model.comparison import Noise, Verdict
from engine.model.record import Record, Snapshot
from engine.model.urn import Urn
from engine.model.values import MASK, Secret
from engine.review.comparison import ComparedStack, compare_stacks
from engine.review.noise import Counterparts
from tests.review.samples import CONFIG_MAP, DEPLOYMENT, SERVICES, app, workload
from tui.views.comparison import comparison_lines, folded_lines
from tui.views.markdown import comparison_markdown

NETWORK, SERVER = "cloud:index:Network", "cloud:index:Server"


def resource(stack, type_, name, inputs, **fields) -> Record:
    return Record(Urn.of(stack, "shop", type_, name), True, inputs=inputs, **fields)


def side(name, *records, config=None, outputs=None) -> ComparedStack:
    root = Record(Urn.root(name, "shop"), outputs=outputs or {})
    values = {f"shop:{key}": value for key, value in (config or {}).items()}
    return ComparedStack(name, values, Snapshot((root, *records)))


def compare(source, target):
    return compare_stacks("shop", source, target)


def compare_inputs(source, target):
    return compare(
        side("dev", resource("dev", SERVER, "web", source)),
        side("prod", resource("prod", SERVER, "web", target)),
    )


def said(comparison, lines=comparison_lines) -> list[str]:
    return [" ".join(line.plain.split()) for line in lines(comparison) if line.plain]


def services(stack, memory):
    return [resource(stack, DEPLOYMENT, name, workload(app(memory=memory(name)))) for name in SERVICES]


def test_like_differences_are_one_line_and_the_odd_one_comes_first():
    source = side("dev", *services("dev", lambda _: "128Mi"))
    target = side("prod", *services("prod", lambda name: "64Mi" if name == "payments" else "256Mi"))

    assert said(compare(source, target)) == [
        "dev → prod · 2 differences",
        "Resources",
        "1× Deployment app: requests.memory 128Mi → 64Mi ! payments",
        "5× Deployment app: requests.memory 128Mi → 256Mi",
    ]


def test_config_is_compared_value_by_value_and_a_list_is_one_value():
    source = side("dev", config={"tags": {"cart": "b", "users": "a"}, "zones": ["a"], "debug": "all"})
    target = side("prod", config={"tags": {"cart": "a", "users": "a"}, "zones": ["a", "b"], "size": "big"})

    comparison = compare(source, target)

    assert [each.name for each in comparison.config] == ["debug", "size", "tags.cart", "zones"]
    assert said(comparison)[2:5] == ["debug only in dev: all", "size only in prod: big", "tags.cart b → a"]


def test_a_resource_that_one_stack_lacks_is_named_with_its_stack():
    source = side("dev", resource("dev", SERVER, "debugger", {}))
    target = side("prod", resource("prod", NETWORK, "private", {}))

    assert set(said(compare(source, target))[2:]) == {
        "1× Server only in dev debugger",
        "1× Network only in prod private",
    }


def test_protection_is_compared():
    source = side("dev", resource("dev", SERVER, "web", {}))
    target = side("prod", resource("prod", SERVER, "web", {}, protect=True))

    assert said(compare(source, target))[2] == "1× Server (options).protect only in prod: true web"


def test_stack_names_namespaces_and_generated_names_are_folded_counted_and_listed():
    def stack(name, namespace, suffix):
        generated = {"name": f"files-{suffix}", "annotations": {"pulumi.com/autonamed": "true"}}
        pod = workload(app(), volumes=[{"name": "c", "configMap": {"name": f"files-{suffix}"}}])
        return side(
            name,
            resource(name, CONFIG_MAP, "files", {"metadata": generated | {"namespace": namespace}}),
            resource(name, DEPLOYMENT, f"web-{name}", pod | {"metadata": {"namespace": namespace}}),
            config={"domain": f"{name}.example.com"},
            outputs={"url": f"https://{name}.example.com"},
        )

    comparison = compare(stack("dev", "blue", "1a2b3c4d"), stack("prod", "green", "5e6f7a8b"))

    assert said(comparison) == [
        "dev → prod · no differences",
        "7 folded: 3 by stack name, 2 by namespace, 2 by generated name",
    ]
    listed = said(comparison, folded_lines)
    assert {"web-dev → web-prod", 'Deployment "web-prod" (its name)', "config domain", "output url"} < set(
        listed
    )
    assert {"blue → green", "files-1a2b3c4d → files-5e6f7a8b"} < set(listed)


@pytest.mark.parametrize(
    ("source", "target", "noise"),
    [
        ("db.dev.svc", "db.prod.svc", Noise.STACK_NAME),
        ("dev > /dev/null", "prod > /dev/null", Noise.STACK_NAME),
        ("device", "prodice", None),
        ("dev:1", "prod:2", None),
        ("prod", "dev", None),
    ],
)
def test_a_text_is_noise_only_if_whole_names_account_for_all_that_differs(source, target, noise):
    counterparts = Counterparts()
    counterparts.add("dev", "prod", Noise.STACK_NAME)

    assert counterparts.explain(source, target) is noise


def test_a_real_difference_in_a_text_is_shown_without_the_folded_line_beside_it():
    comparison = compare_inputs({"file": "env=dev\nworkers=1\n"}, {"file": "env=prod\nworkers=8\n"})

    assert [(list(edit.old), list(edit.new)) for edit in comparison.review.edits] == [
        (["workers=1"], ["workers=8"])
    ]
    assert [(each.source, each.target) for each in comparison.folded] == [("env=dev", "env=prod")]


def test_a_resource_in_another_namespace_than_its_neighbours_is_not_folded():
    def stack(name, namespace_of):
        return side(
            name,
            *(
                resource(name, DEPLOYMENT, each, {"metadata": {"namespace": namespace_of(each)}})
                for each in SERVICES
            ),
        )

    comparison = compare(
        stack("dev", lambda _: "blue"), stack("prod", lambda each: "default" if each == "cart" else "green")
    )

    assert [(edit.urns[0].name, edit.new) for edit in comparison.review.edits] == [("cart", "default")]
    assert len(comparison.folded) == 5


def test_an_id_is_folded_only_in_a_resource_that_depends_on_its_owner():
    def stack(name, id_):
        network = resource(name, NETWORK, "private", {}, id=id_)
        linked = resource(name, SERVER, "linked", {"network": id_}, dependencies=(network.urn,))
        return side(name, network, linked, resource(name, SERVER, "typed", {"network": id_}))

    comparison = compare(stack("dev", "net-11111111"), stack("prod", "net-22222222"))

    assert [(each.place.urn.name, each.noise) for each in comparison.folded] == [("linked", Noise.ID)]
    assert [step.urn.name for step in comparison.steps] == ["typed"]


def with_secret(name, secret) -> ComparedStack:
    inputs = {"password": secret, "env": [{"name": "KEY", "value": secret}], "args": ["-p", secret]}
    config = {"key": secret, "keys": ["first", secret]}
    return side(name, resource(name, SERVER, "web", inputs), config=config, outputs={"key": secret})


@pytest.mark.parametrize(
    ("source", "target"),
    [("key-dev", "key-prod"), ("x", "a much longer\nsecret"), ({"a": "b"}, ["c"]), ("dev", "")],
)
def test_the_result_is_the_same_whatever_two_different_secrets_are(source, target):
    def result(*values):
        return compare(*map(with_secret, ("dev", "prod"), map(Secret, values)))

    comparison = result(source, target)

    assert comparison == result("one", "two")
    assert comparison.count == comparison.count_secrets(Verdict.DIFFERS) == 6


def test_equal_secrets_are_counted_and_are_no_difference():
    lines = said(compare(with_secret("dev", Secret("equal")), with_secret("prod", Secret("equal"))))

    assert lines == [
        "dev → prod · no differences",
        "Config",
        "key [secret] same",
        "keys [secret] same",
        "6 secrets are the same",
    ]


@pytest.mark.parametrize("plain", ["hunter2", "swordfish"])
def test_a_value_that_is_a_secret_in_only_one_stack_is_masked_in_both(plain):
    comparison = compare(with_secret("dev", Secret("hunter2")), with_secret("prod", plain))

    assert plain not in repr(comparison)
    assert [each.secret_only_in for each in comparison.config] == ["dev", "dev"]


def test_secrets_that_were_not_decrypted_are_neither_same_nor_different():
    lines = said(compare(with_secret("dev", Secret(MASK)), with_secret("prod", Secret(MASK))))

    assert lines[0] == "dev → prod · no known differences"
    assert "key [secret] not compared" in lines
    assert lines[-1] == "6 secrets can't be compared without the passphrase or key"


def test_markdown_keeps_values_inside_its_code_blocks():
    markdown = comparison_markdown(compare_inputs({"note": "a"}, {"note": "``` @everyone <b>"}))

    outside = "".join(markdown.split("````")[::2])
    assert "@everyone" in markdown
    assert "@everyone" not in outside
    assert outside.startswith("### Comparison of `shop`: `dev → prod`")
