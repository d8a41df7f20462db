"""Bolt's YAML plans, ad hoc and as resources."""

import pytest

from tests.support.fleet import changes

OUTER = """
parameters:
  targets: {type: TargetSpec}
  word: {type: String, default: hello}
steps:
  - name: inner
    plan: app::inner
    targets: $targets
    parameters: {word: "${word} there"}
  - upload: app/note
    destination: note
    targets: $inner.targets
  - name: script
    script: app/scripts/say.sh
    arguments: ['$word', $word]
    targets: $inner.first.target
    run_as: app
  - name: tried
    command: test -e special
    targets: $targets
    catch_errors: true
  - download: note
    destination: notes
    targets: $tried.ok_set.targets
  - name: failed
    eval: $tried.error_set.names
  - message: "${failed.length} failed"
  - verbose: in detail
return:
  said: $inner.first.value['said']
  role: $inner[1].target.vars['role']
  script: $script.first['stdout']
  failed: $failed
"""
INNER = """
parameters: {targets: {type: TargetSpec}, word: {type: String}}
steps:
  - {name: said, task: app::say, targets: $targets, parameters: {word: $word}}
return: $said
"""
SAY = '#!/bin/sh\necho "$PT_word" >> log; echo "{\\"said\\": \\"$PT_word\\"}"\n'


@pytest.fixture
def fleet(fleet):
    fleet.add("app/plans/init.yaml", OUTER)
    fleet.add("app/plans/inner.yaml", INNER)
    fleet.add("app/tasks/say.sh", SAY)
    fleet.add("app/files/note", "noted")
    fleet.add("app/scripts/say.sh", '#!/bin/sh\nprintf "%s " "$@" "$(whoami)"\n')
    return fleet


def test_a_plan_with_every_kind_of_step(fleet):
    (fleet.two.home / "special").touch()

    returned = fleet.json("plan", "run", "app", "targets=web", "word=hi")

    assert returned == {"said": "hi there", "role": "front", "script": "$word hi app ", "failed": ["one"]}
    assert [each.read_text() for each in fleet.shop.folder.glob("downloads/notes/*/note")] == ["noted"]
    assert (fleet.one.logins, fleet.two.logins) == (1, 1)
    done = fleet.run("plan", "run", "app", "--targets", "web")
    assert ("1 failed" in done.stderr, "in detail" in done.stderr) == (True, False)
    assert '"said": "hello there"' in done.stdout


def test_a_folder_is_downloaded_with_its_modes_and_what_its_links_point_to(fleet):
    (folder := fleet.one.home / "logs/empty").mkdir(parents=True)
    (folder.parent / "key").write_text("private")
    (folder.parent / "key").chmod(0o600)
    (folder.parent / "link").symlink_to("key")
    fleet.add("app/plans/fetch.yaml", "steps: [{download: logs, destination: here, targets: one}]")

    fleet.run("plan", "run", "app::fetch")

    got = fleet.shop.folder / "downloads/here/one/logs"
    assert ((got / "empty").is_dir(), (got / "link").is_symlink()) == (True, False)
    assert {(each.read_text(), each.stat().st_mode & 0o777) for each in got.glob("[kl]*")} == {
        ("private", 0o600)
    }


def test_a_failure_ends_the_plan_and_keeps_each_hosts_result(fleet):
    fleet.two.stop()

    failure = fleet.json("plan", "run", "app", "targets=web", status=1)

    assert (failure["kind"], failure["details"]["action"]) == ("bolt/run-failure", "run_task")
    assert [each["status"] for each in failure["details"]["result_set"]] == ["success", "failure"]
    assert not (fleet.one.home / "note").exists()


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("{plan: app::old}", "needs PuppetDB"),
        ("{plan: app::inner, targets: one}", "needs the parameter word"),
        ("{plan: app::bad}", "calls itself"),
        ("{resources: [{cron: a}], targets: one}", "the resource type cron is not supported"),
        ("{eval: $first.map |$r| 1}", "syntax error"),
        ("{eval: $first.frist}", "the function frist is unknown"),
        ("""{message: "${lookup('a')}"}""", "needs Hiera"),
        ("{eval: $frist}", 'Did you mean "first"?'),
        ("{task: app::none, targets: one}", "there is no task app::none"),
        ("{command: ls, tragets: one}", "unknown key `tragets`"),
        ("{download: a, destination: ../b, targets: one}", "within the project's downloads/"),
    ],
)
def test_what_cannot_run_is_refused_before_the_first_step(fleet, step, words):
    fleet.add("app/plans/old.pp", "plan app::old() { puppetdb_query(1) }")
    fleet.add("app/plans/bad.yaml", f"steps:\n  - {{name: first, command: ls, targets: one}}\n  - {step}\n")
    said = fleet.run("plan", "run", "app::bad", status=1).stderr
    assert (words in said, fleet.one.logins) == (True, 0), said
    assert ("app/plans/old.pp" if "old" in step else "app/plans/bad.yaml:3") in said


async def test_a_plan_runs_again_when_its_hosts_or_the_files_of_its_steps_change(fleet):
    shop = fleet.shop
    fleet.list_hosts(one=fleet.one)
    fleet.write(
        """
        job = hosts.Plan("job", plan="app::inner", targets="web", parameters={"word": "hi"})
        pulumi.export("said", job.result[0]["value"])
        """
    )
    assert (await shop.up()).outputs == {"said": {"said": "hi"}}
    assert not (await shop.preview()).has_changes

    fleet.list_hosts(one=fleet.one, two=fleet.two)
    await shop.up()
    shop.edit('"$PT_word" >>', "edited >>", "site-modules/app/tasks/say.sh")
    plan = await shop.preview()
    assert changes(plan) == {"job": "update"}
    fleet.two.stop()
    report = await shop.stack.apply(plan)

    assert (fleet.one.home / "log").read_text().split() == ["hi", "hi", "edited"]
    [error] = (each for each in report.diagnostics if each.is_error)
    assert "failed on 1 of 2 targets\ntwo: can't reach two" in error.message


async def test_a_plan_takes_its_target_from_an_output(fleet):
    fleet.write(
        f"""
        server = hosts.Command("server", targets="one", create="echo 127.0.0.1")
        target = {fleet.two.options!r} | {{"host": server.one.stdout}}
        both = [target, {fleet.one.options!r}]
        hosts.Plan("job", plan="app::inner", targets=both, parameters={{"word": server.one.stdout}})
        """
    )
    await fleet.shop.up()
    assert [(each.home / "log").read_text() for each in (fleet.one, fleet.two)] == ["127.0.0.1\n"] * 2
    assert not (await fleet.shop.preview()).has_changes


@pytest.mark.parametrize(
    "target", ["address", '{"host": address}', 'pulumi.Output.secret({"host": address})']
)
def test_a_secret_address_stays_secret(fleet, backend, target):
    options = {key: each for key, each in fleet.one.options.items() if key != "host"}
    (fleet.shop.folder / "inventory.yaml").write_text(f"config: {{ssh: {options}}}")
    fleet.write(
        f"""
        address = pulumi.Output.secret("127.0." + "0.1")
        hosts.Plan("plan", plan="app::inner", targets={target}, parameters={{"word": "hi"}})
        hosts.Task("task", task="app::say", targets={target}, parameters={{"word": "hi"}})
        hosts.File("file", targets={target}, path=HOME + "/file", content="")
        """
    )
    done = fleet.shop.run("up", "--yes", "--diff")
    stored = [each.read_text(errors="replace") for each in backend.rglob("*") if each.is_file()]
    assert not [each for each in (done.stdout, done.stderr, *stored) if "127.0.0.1" in each]
    fleet.shop.run("preview", "--expect-no-changes")
    fleet.shop.run("destroy", "--yes")
    assert not (fleet.one.home / "file").exists()


def test_a_saved_plan_a_refresh_and_a_rollback(fleet):
    shop = fleet.shop
    fleet.write(
        """
        word = {"word": "first"}
        task = hosts.Task("task", task="app::say", targets="one", parameters=word)
        hosts.Plan("plan", plan="app::inner", targets="one", parameters=word, after=[task])
        """
    )
    shop.run("up", "--yes")
    shop.edit("first", "second")
    shop.run("preview", "--save-plan", "../plan.json")
    shop.run("up", "--yes", "--plan", "../plan.json")
    shop.run("refresh", "--yes", "--expect-no-changes")
    shop.run("rollback", "1", "--yes")
    assert (fleet.one.home / "log").read_text().split() == ["first"] * 2 + ["second"] * 2 + ["first"] * 2

    shop.edit(">> log", ">> other", "site-modules/app/tasks/say.sh")
    assert "have changed since that version" in shop.run("rollback", "2", "--yes", status=1).stderr
