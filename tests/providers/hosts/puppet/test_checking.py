"""What a plan is refused for before any host is touched, and the catalogs of `apply` blocks."""

import asyncio
import os
from contextlib import closing

import pytest

from engine.model.errors import StackdeckError
from engine.providers.base.call_context import CallContext, using_context
from engine.providers.hosts.apply.check import TYPES
from engine.providers.hosts.bolt.runner import BoltRunner
from engine.providers.hosts.plans.libraries import IN_APPLY
from engine.providers.hosts.plans.steps import dry_run, run_plan
from engine.providers.hosts.puppet.compiler import Compiler
from engine.providers.hosts.puppet.evaluator import Evaluator
from engine.providers.hosts.puppet.parser import parse_code
from engine.providers.hosts.transport.pool import Connections
from tests.support.puppet import START, write_modules
from tui.cli.host_output import HostOutput

FILES = {
    "app/lib/puppet/functions/app/ruby.rb": "",
    "app/functions/deep.pp": "function app::deep() {\n  hiera('a')\n}",
    "app/functions/twice.pp": "function app::twice(Integer $n) >> Integer { return $n * 2 }",
    "app/types/tree.pp": "type App::Tree = Variant[Integer, Array[App::Tree]]",
    "app/templates/bad.epp": "a\n<%= lookup('a') %>",
    "app/templates/good.epp": "<%- | $a | -%>\n<%= $a %>",
    "app/manifests/init.pp": "class app($port = 80) { contain app::inner include app::loose }",
    "app/manifests/inner.pp": "class app::inner { notify { 'inner': } }",
    "app/manifests/loose.pp": "class app::loose { notify { 'loose': } }",
    "app/manifests/empty.pp": "class app::empty {}",
    "app/manifests/late.pp": "class app::late { require app::inner notify { 'late': } }",
    "app/manifests/cron.pp": "class app::cron {\n  cron { 'a': }\n}",
    "app/manifests/pair.pp": "define app::pair($say = 1) { notify { prefix([1, 2], $title): message => $say } }",
    "app/manifests/tool.pp": "define app::tool { ensure_packages(jq) include app app::pair { $title: } }",
    "data/hiera.yaml": "",
    "data/manifests/init.pp": "class data($a = 1) {}",
}


@pytest.fixture(autouse=True)
def _context():
    with using_context(CallContext()):
        yield


def check(folder, plan):
    project = write_modules(folder, FILES | {"app/plans/init.pp": plan})
    dry_run(project, "app", {})
    return project


@pytest.mark.parametrize(
    ("code", "place", "words"),
    [
        ("app::ruby()", "", "written in Ruby"),
        ("app::deep()", "functions/deep.pp:2", "needs Hiera"),
        ("puppetdb_query('a')", "", "needs PuppetDB"),
        ("template('app/a.erb')", "", "ERB"),
        ("epp('app/bad.epp')", "templates/bad.epp:2", "needs Hiera"),
        ("epp('app/good.epp', {b => 1})", "", "has no parameter b"),
        ("run_comand('a', 'b')", "", "unknown"),
        ("run_command('a')", "", "with 1 argument"),
        ("run_task('app::none', 'localhost')", "", "there is no task"),
        ("run_plan('app', a => 1)", "", "has no parameter a"),
        ("$nothing", "", "nothing assigns it"),
        ("1 =~ App::None", "", "App::None is unknown"),
        ("file { '/a': }", "", "only in an `apply` block"),
        ("apply('localhost') { include app::cron }", "manifests/cron.pp:2", "resource type cron"),
        ("apply('localhost') { include data }", "manifests/init.pp:1", "Hiera"),
        ("apply('localhost') { file { '/a': seltype => 1 } }", "", "attribute seltype"),
        ("apply('localhost') { app::pair { 'a': sya => 1 } }", "", "has no parameter sya"),
        ("apply('localhost') { file { '/a': mode => 'u+x', owner => $facts[a] } }", "", "mode must be"),
        ("apply('localhost') { Service { enable => $a ? { 1 => mask, 2 => undef } } }", "", "enable must be"),
        ("apply('localhost') { exec { a: returns => [0, b] } }", "", "returns must be"),
        ("apply('localhost') { File <| |> }", "", "collector"),
        ("apply('localhost') { @file { '/a': } }", "", "virtual"),
        ("apply('localhost') { run_command('a', 'b') }", "", "can't be used in an `apply` block"),
    ],
)
def test_a_branch_that_is_not_taken_is_checked_too(tmp_path, code, place, words):
    with pytest.raises(StackdeckError, match=words) as raised:
        check(tmp_path, f"plan app() {{\n  if false {{\n    {code}\n  }}\n}}")
    assert str(raised.value.diagnostic.location).endswith(place or "plans/init.pp:3")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("app::twice('a')", "must be Integer"),
        ("run_plan('app')", "nested more than 50 deep"),
        ("run_command('a', 'localhost', _nope => 1)", "the option _nope"),
        ("apply('localhost') { notify { ['a', 'a']: } }", "already declared"),
        ("apply('localhost') { notify { 'a': require => File['/b'] } }", "is not declared"),
        ("apply('localhost') { file { '/a': ensure => downcase(fiel) } }", "ensure must be"),
    ],
)
def test_a_mistake_after_a_step_is_found_by_the_dry_run(tmp_path, code, words):
    with pytest.raises(StackdeckError, match=rf"init\.pp:3: .*{words}"):
        check(tmp_path, f"plan app() {{\n  run_command('false', 'localhost')\n  {code}\n}}")


@pytest.mark.parametrize(
    "spelling", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_the_files_of_every_branch_are_read_and_a_hosts_answer_is_not_guessed(tmp_path, spelling):
    plan = """plan app(App::Tree $tree = [1, [2]]) {
      if run_command('false', 'localhost', _catch_errors => true).ok { return epp('app/good', {a => app::twice(1)}) }
      run_plan('app')
    }"""
    read = {name.removeprefix("modules/app/") for name in check(tmp_path, spelling(plan)).files.digests}
    assert read == {"plans/init.pp", "types/tree.pp", "templates/good.epp", "functions/twice.pp"}


@pytest.mark.parametrize(
    "code",
    [
        "run_task(Sensitive('hunter2'), [])",
        "run_plan(Sensitive('hunter2'))",
        "run_script(Sensitive('hunter2'), [])",
        "inline_epp(Sensitive('<%= a hunter2( %>'))",
        "inline_epp(Sensitive('<%= $hunter2 %>'))",
    ],
)
def test_a_mistake_does_not_quote_a_secret(tmp_path, code):
    with pytest.raises(StackdeckError, match=r"init\.pp:1: .*secret") as raised:
        check(tmp_path, f"plan app() {{ {code} }}")
    assert "hunter2" not in repr(raised.value.diagnostic)


async def ran(folder, body, *, noop):
    project = write_modules(folder, {"app/plans/init.pp": f"plan app() {{ {body} }}"})
    await asyncio.to_thread(dry_run, project, "app", {})
    output = HostOutput(is_plan=True, as_json=False, is_streaming=False, is_verbose=False)
    with closing(Connections(folder)) as connections:
        return await run_plan(project, BoltRunner(connections, output, 1), "app", {}, noop=noop)


async def test_a_noop_run_does_not_wait_for_a_change(tmp_path, capsys):
    await ran(
        tmp_path,
        "ctrl::do_until(limit => 3) || { out::message('turn') $r = apply([]) {} $r.ok == false }",
        noop=True,
    )
    said = "".join(capsys.readouterr())
    assert (said.count("turn\n"), "not previewed" in said) == (1, True)


async def test_the_facts_plan_is_built_in(tmp_path):
    body = "run_plan('facts', 'localhost') return get_target('localhost').facts['kernel']"
    assert await ran(tmp_path, body, noop=False) == os.uname().sysname


def compiled(folder, code):
    plan = Evaluator(write_modules(folder, FILES).modules.loader, {})
    return asyncio.run(Compiler(plan, IN_APPLY, TYPES, knows_facts=True).compile(parse_code(code, START), {}))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("notify { a: } -> notify { b: } <~ notify { c: }", "a->b c~>b"),
        ("notify { a: before => Notify[b, c]; b: subscribe => Notify[c]; c: }", "a->b a->c c~>b"),
        ("notify { a: } ~> class { 'app': }", "a~>inner"),
        ("notify { a: } ~> class { 'app::empty': } ~> notify { b: }", "a->b"),
        ("notify { [a, b]: } Notify[a] -> Package[[]] -> [] ~> Notify[b]", "a~>b"),
        ("include app::late", "inner->late"),
        ("app::pair { p: notify => Notify[a] } notify { a: }", "p1~>a p2~>a"),
        ("file { conf: path => '/a' } notify { a: require => File['/a'] }", "conf->a"),
    ],
)
def test_relationships_reach_the_plain_resources(tmp_path, code, expected):
    catalog = compiled(tmp_path, code)
    titles = [each.title for each in catalog.resources]
    found = [f"{titles[e.first]}{'~>' if e.notifies else '->'}{titles[e.then]}" for e in catalog.edges]
    assert found == expected.split()


def test_defaults_hashes_and_declaring_functions(tmp_path):
    catalog = compiled(
        tmp_path,
        """
        include app
        File { owner => root }
        file { default: mode => '0600'; '/a': * => {content => "${app::port}"}; '/b': owner => undef }
        File { group => late }
        ensure_packages([jq, jq])
        unless defined(Package[jq]) { fail('it is declared') }
        create_resources('app::pair', {p => {}}, {say => hi})
        """,
    )
    assert {each.title: each.parameters for each in catalog.resources[2:]} == {
        "/a": {"owner": "root", "mode": "0600", "content": "80"},
        "/b": {"mode": "0600"},
        "jq": {"ensure": "installed"},
        "p1": {"message": "hi"},
        "p2": {"message": "hi"},
    }


def test_a_default_reaches_only_what_is_declared_after_it(tmp_path):
    catalog = compiled(
        tmp_path, "include app::inner app::pair { p: } Notify { tag => t } App::Pair { say => 2 }"
    )
    late = {"message": 1, "tag": "t"}
    assert {each.title: each.parameters for each in catalog.resources} == {
        "inner": {},
        "p1": late,
        "p2": late,
    }


def test_the_bodies_of_defined_resources_are_evaluated_last(tmp_path):
    code = """
        app::tool { t: }
        app::pair { p: }
        if defined(Notify[p1]) or !defined(App::Pair[p]) { fail('it is declared, and not evaluated') }
        package { jq: ensure => installed }
        class { app: port => 1 }
    """
    titles = [each.title for each in compiled(tmp_path, code).resources]
    assert titles == ["jq", "inner", "loose", "p1", "p2", "t1", "t2"]
