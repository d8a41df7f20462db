"""`--all`: every project below the folder, in the order of the references that the programs make."""

import json

import pytest

from tests.support.platforms import CHAIN, reference
from tests.support.projects import STACKDECK

UP = "up", "--all", "-s", "dev", "--yes"
PREVIEW = "preview", "--all", "-s", "dev"
MAP = 'k8s.core.v1.ConfigMap("{0}", metadata={{"name": "{0}"}}, data={1})\n'


@pytest.fixture
def run(cli, projects, monkeypatch):
    projects.folder.mkdir()
    monkeypatch.chdir(projects.folder)
    return cli


def by_project(done, key):
    return {each["project"]: each.get(key) for each in done.json["stacks"]}


def test_a_platform_goes_from_nothing_to_deployed_and_back(run, projects, backend):
    projects.add(CHAIN)

    planned = run(*PREVIEW, "--json", "--detailed-exitcode", status=2)
    assert list(by_project(planned, "conditionalOn").items()) == [
        ("blog", None),
        ("network", None),
        ("database", ["network/dev"]),
        ("apps", ["database/dev"]),
    ]
    assert "sql://db.shop.test" in planned.stdout
    assert "hunter-token" not in planned.stdout
    assert [each.parent.name for each in backend.rglob("*.json")] == ["shop"]

    run(*UP)
    assert projects.deployed()["apps"] == {"url": "sql://db.shop.test"}
    assert run(*PREVIEW, "--detailed-exitcode").stdout.count("no changes") == 4
    assert set(by_project(run("refresh", *UP[1:], "--json"), "result").values()) == {"unchanged"}

    destroyed = run("destroy", *UP[1:], "--json")
    assert by_project(destroyed, "waitsFor") == {
        "apps": [],
        "blog": [],
        "database": ["apps/dev"],
        "network": ["database/dev"],
    }
    assert "still reads" not in destroyed.stderr
    assert projects.deployed() == {}


def test_a_changed_output_shows_in_every_stack_that_it_reaches(run, projects):
    projects.add(CHAIN)
    run(*UP)
    projects["network"].edit("shop.test", "store.test")

    for flag in "--diff", "--markdown":
        shown = run(*PREVIEW, flag).stdout
        for text in (
            "db.shop.test → db.store.test",
            "/db.store.test",
            "Conditional on the update of database/dev",
        ):
            assert text in shown

    done = run(*UP, "--json")
    assert by_project(done, "result") == {"blog": "unchanged"} | dict.fromkeys(
        ["network", "database", "apps"], "succeeded"
    )
    assert projects.deployed()["apps"] == {"url": "sql://db.store.test"}


def test_a_planned_output_stays_unknown_or_secret_in_the_consumer(run, projects, shop, cluster):
    exports = 'pulumi.export("uid", made.metadata["uid"])\n' + CHAIN["network"]
    reads = '{name: network.require_output(name) for name in ("uid", "domain", "token")}'
    projects.add(
        {
            "network": f"made = {MAP.format('made', {})}{exports}",
            "apps": reference("network") + MAP.format("user", reads),
        }
    )

    shown = run(*PREVIEW, "--diff").stdout.partition("Preview of apps/dev")[2]
    for line in "domain: shop.test", "token: [secret]", "uid: (known after update)":
        assert line in shown

    assert "hunter-token" not in run(*UP).stderr
    uid = cluster.get(shop.path("configmaps", "made"))["metadata"]["uid"]
    assert cluster.get(shop.path("configmaps", "user"))["data"] == {
        "uid": uid,
        "domain": "shop.test",
        "token": "hunter-token",
    }


def test_a_consumer_whose_real_plan_is_larger_stops_before_its_first_write(run, projects, shop, cluster):
    hidden = f'network.require_output("uid").apply(lambda uid: {MAP.format("hidden", {}).strip()})'
    projects.add(
        {
            "network": f'made = {MAP.format("made", {})}pulumi.export("uid", made.metadata["uid"])',
            "apps": reference("network") + MAP.format("first", {}) + hidden,
        }
    )

    done = run(*UP, "--json", status=1)

    assert by_project(done, "result") == {"network": "succeeded", "apps": "failed"}
    assert "its real plan is larger than the approved one" in by_project(done, "reason")["apps"]
    assert [cluster.get(shop.path("configmaps", name)) for name in ("first", "hidden")] == [None, None]

    run(*UP)
    assert cluster.get(shop.path("configmaps", "hidden"))


@pytest.mark.parametrize("when", ["True", "not pulumi.runtime.is_dry_run()"])
def test_a_failure_stops_only_what_depends_on_it(run, projects, when):
    projects.add(CHAIN | {"database": f'{CHAIN["database"]}\nif {when}: raise ValueError("planted")'})

    done = run(*UP, status=1)

    summary = [" ".join(line.split()) for line in done.stdout.splitlines()[-4:]]
    assert [line.split(" ·")[0] for line in sorted(summary)] == [
        "apps/dev not started",
        "blog/dev succeeded",
        "database/dev failed",
        "network/dev succeeded",
    ]
    assert "planted" in done.stderr
    assert "apps" not in projects.deployed()


def test_independent_stacks_are_updated_at_once(run, projects, tmp_path):
    def meeting(own, other):
        return f"""
        import pathlib, time
        if not pulumi.runtime.is_dry_run():
            pathlib.Path({str(tmp_path / own)!r}).touch()
            while not pathlib.Path({str(tmp_path / other)!r}).exists():
                time.sleep(0.02)
        """

    projects.add({"one": meeting("a", "b"), "two": meeting("b", "a")})

    assert set(by_project(run(*UP, "--json"), "result").values()) == {"succeeded"}


def test_a_cycle_is_refused_by_name(run, projects):
    projects.add(
        {"one": reference("two"), "two": reference("three"), "three": reference("one"), "blog": CHAIN["blog"]}
    )

    assert "in a cycle: one/dev → two/dev → three/dev → one/dev" in run(*UP, status=1).stderr
    assert projects.deployed() == {}


def test_projects_that_share_an_interpreter_keep_their_own_modules_and_config(run, projects):
    names = [f"site{number}" for number in range(6)]
    projects.add(
        dict.fromkeys(names, 'import own\npulumi.export("seen", [own.NAME, pulumi.Config().get("key")])')
    )
    for name in names:
        (projects[name].folder / "own.py").write_text(f"NAME = {name!r}\n")
        (projects[name].folder / "Pulumi.dev.yaml").write_text(f"config:\n  {name}:key: of-{name}\n")

    run(*UP)

    assert projects.deployed() == {name: {"seen": [name, f"of-{name}"]} for name in names}


def test_a_broken_project_fails_the_command_but_not_the_others_and_forbids_a_destroy(run, projects):
    projects.add({"blog": CHAIN["blog"], "wiki": ""})
    projects.add({"other": ""}, stacks=["prod"])
    projects["wiki"].edit("name: wiki", "name: [wiki", "Pulumi.yaml")

    done = run(*UP, status=1)

    assert "Pulumi.yaml:" in done.stderr
    assert 'Left out, since they have no stack "dev": other' in done.stderr
    assert "not known which stacks wiki needs" in run("destroy", *UP[1:], status=1).stderr
    del projects["wiki"]
    assert projects.deployed() == {"blog": {"title": "News"}}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("up --all -s dev", 1, "Add --yes"),
        ("preview --all -s qa", 1, 'no project has a stack "qa"'),
        ("preview --all", 1, "Add -s NAME"),
        ("up --all -s dev --yes --skip-preview", 2, "--skip-preview works on one stack"),
        ("preview --all -s dev --target x", 2, "--target works on one stack"),
        ("preview --all -s dev --replace x", 2, "needs a URN of one of the stacks"),
    ],
)
def test_what_can_not_be_done_for_all_is_refused(run, projects, arguments, status, message):
    projects.add({"blog": CHAIN["blog"]}, stacks=["dev", "prod"])

    assert message in run(*arguments.split(), status=status).stderr
    assert projects.deployed() == {}


def test_one_question_covers_all_and_takes_the_name_if_any_stack_is_guarded(projects, terminal):
    projects.add(CHAIN)
    (projects["apps"].folder / "Pulumi.dev.yaml").write_text('config:\n  stackdeck:guarded: "true"\n')
    question = 'Update 4 stacks of dev? Type "dev" to confirm, or "details":'

    for answer, status, count in ("yes", 1, 0), ("dev", 0, 4):
        opened = terminal(*UP, "--cwd", str(projects.folder))
        opened.answer(question, answer)
        assert (opened.status(), len(projects.deployed())) == (status, count)
        assert "apps/dev is guarded" in opened.text


def test_a_reference_that_changes_no_value_is_stored_all_the_same(run, projects):
    projects.add({"network": CHAIN["network"], "database": 'pulumi.export("host", "db.shop.test")'})
    run(*UP)
    projects["database"].write(CHAIN["database"])

    run(*UP, "--exec-agent", "ci")

    assert by_project(
        run("destroy", "--all", "-s", "organization/dev", "--preview-only", "--json"), "waitsFor"
    )["network"] == ["database/dev"]
    assert projects["database"].stack.history()[0].environment["exec.agent"] == "ci"


def test_a_locked_stack_fails_without_changes_too_and_forbids_a_destroy(run, projects, backend):
    projects.add({"blog": CHAIN["blog"], "wiki": ""})
    run(*UP)
    (locks := backend / ".pulumi/locks/organization/wiki/dev").mkdir(parents=True, exist_ok=True)
    holder = {"pid": 1, "username": "ci", "hostname": "far", "timestamp": "2026-01-01T00:00:00Z"}
    (locks / "other.json").write_text(json.dumps(holder))

    assert by_project(run(*UP, "--json", status=1), "result") == {"blog": "unchanged", "wiki": "failed"}
    assert "wiki/dev needs: it is locked by ci@far" in run("destroy", *UP[1:], status=1).stderr
    assert projects.deployed().keys() == {"blog", "wiki"}


def test_two_spellings_of_one_backend_keep_the_order(run, projects, backend, monkeypatch):
    projects.add({name: CHAIN[name] for name in ("network", "database")})
    monkeypatch.delenv("PULUMI_BACKEND_URL")
    for project, ending in zip(projects.values(), ["", "/"], strict=True):
        project.edit("runtime:", f"backend: {{url: '{backend.as_uri()}{ending}'}}\nruntime:", "Pulumi.yaml")

    assert by_project(run(*PREVIEW, "--json"), "conditionalOn")["database"] == ["network/dev"]


def test_a_conditional_stack_stops_if_another_stack_that_it_reads_has_changed_meanwhile(
    run, projects, backend
):
    projects.add({"common": 'pulumi.export("zone", "east")'}, stacks=["prod"])
    run("up", "--all", "-s", "prod", "--yes")
    checkpoint = f"pathlib.Path({str(backend / '.pulumi/stacks/common/prod.json')!r})"
    meddles = f"""import pathlib
if not pulumi.runtime.is_dry_run():
    {checkpoint}.write_text({checkpoint}.read_text().replace("east", "west"))
"""
    reads = (
        reference("network")
        + reference("common", "prod")
        + 'pulumi.export("zone", common.get_output("zone"))'
    )
    projects.add({"network": meddles + CHAIN["network"], "apps": reads})

    done = run(*UP, "--json", status=1)

    assert "the outputs of organization/common/prod have changed" in by_project(done, "reason")["apps"]
    assert "apps" not in projects.deployed()


def test_a_question_is_shown_on_the_terminal_and_stays_out_of_the_json(projects, terminal, tmp_path):
    projects.add({"blog": CHAIN["blog"]})
    command = ["sh", "-c", f'"$@" > {tmp_path}/out.json', "-", *STACKDECK]
    opened = terminal(*UP[:-1], "--json", "--cwd", str(projects.folder), command=command)

    opened.answer("[yes/No/details]", "details")
    opened.see("Preview of blog/dev")
    opened.answer("[yes/No/details]", "yes")

    assert opened.status() == 0
    assert json.loads((tmp_path / "out.json").read_text())["stacks"][0]["result"] == "succeeded"
