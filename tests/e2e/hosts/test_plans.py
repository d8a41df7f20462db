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


def test_a_failure_ends_the_plan_and_keeps_each_hosts_result(fleet):
    fleet.two.stop()

    failure = fleet.json("plan", "run", "app", "targets=web", status=1)

    assert (failure["kind"], failure["details"]["action"]) == ("bolt/run-failure", "run_task")
    assert [each["status"] for each in failure["details"]["result_set"]] == ["success", "failure"]
    assert not (fleet.one.home / "note").exists()


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("{plan: app::old}", "is in the Puppet language"),
        ("{plan: app::inner, targets: one}", "needs the parameter word"),
        ("{plan: app::bad}", "calls itself"),
        ("{resources: [], targets: one}", "needs Puppet on the targets"),
        ("{eval: $first.map |$r| 1}", "the Puppet function `map`"),
        ("{eval: $first + 1}", "the Puppet expression at `+`"),
        ("""{message: "${lookup('a')}"}""", "the Puppet function `lookup`"),
        ("{eval: $frist}", 'Did you mean "first"?'),
        ("{task: app::none, targets: one}", "there is no task app::none"),
        ("{command: ls, target: one}", "unknown key `target`"),
        ("{download: a, destination: ../b, targets: one}", "within the project's downloads/"),
    ],
)
def test_what_cannot_run_is_refused_before_the_first_step(fleet, step, words):
    fleet.add("app/plans/old.pp", "plan app::old() {}")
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
        hosts.Plan("job", plan="app::inner", targets=target, parameters={{"word": server.one.stdout}})
        """
    )
    await fleet.shop.up()
    assert (fleet.two.home / "log").read_text() == "127.0.0.1\n"
    assert not (await fleet.shop.preview()).has_changes
