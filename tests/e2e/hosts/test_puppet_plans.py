"""Plans in the Puppet language, on real hosts whose system commands only record their calls."""

import pytest

from tests.e2e.hosts.test_resources import MANAGERS
from tests.e2e.hosts.test_template import install_fake_commands
from tests.support.fleet import changes
from tests.support.projects import Shop

CHANGING = (
    "mkswap",
    "swapon /",
    "apt-get install",
    "systemctl start",
    "systemctl restart",
    "systemctl enable",
)


@pytest.fixture
async def sample(fleet, tmp_path):
    fleet.shop.run("new", "bolt-python", "--dir", str(tmp_path / "sample"), "--yes")
    shop, server = Shop(tmp_path / "sample"), fleet.one
    listed = f"targets: [{{name: one, config: {{ssh: {server.options}}}}}]"
    shop.edit("targets: []", listed, "Boltdir/inventory.yaml")
    install_fake_commands(server)
    for name, script in MANAGERS["apt"].items():
        server.record(name, script)
    (server.home / "root/etc/systemd/system").mkdir(parents=True)
    (server.home / "root/etc/fstab").write_text("# disks\n")
    shop.edit("= 1024", "= 1", "Boltdir/site-modules/provision/plans/init.pp")
    yield shop
    await shop.close()


def changing(server) -> list[str]:
    return [call for call in server.calls() if call.startswith(CHANGING)]


def contents(folder) -> dict:
    return {
        each: (each.read_bytes(), each.stat().st_mtime_ns) for each in folder.rglob("*") if each.is_file()
    }


def test_the_sample_is_previewed_applied_and_then_left_alone(fleet, sample):
    server, root = fleet.one, fleet.one.home / "root"
    provision = ("hosts", "plan", "run", "provision", "targets=production", f"root={root}", "-v")
    before = contents(root)

    said = sample.run(*provision, "--noop").stderr
    assert (contents(root), changing(server)) == (before, [])
    for words in (
        f"+{root}/swapfile none swap sw 0 0",
        "+Description=Consul",
        "not run: task provision::token on one",
        f"not previewed: File['{root}/etc/consul.d/consul.hcl']",
    ):
        assert words in said

    first = sample.run(*provision)
    key = (root / "etc/cluster.key").read_text().strip()
    assert f'encrypt    = "{key}"' in (root / "etc/consul.d/consul.hcl").read_text()
    assert key not in first.stdout + first.stderr
    assert '"one": "server"' in first.stdout
    assert {"mkswap", "swapon", "systemctl"} <= {call.split()[0] for call in changing(server)}
    assert (server.home / "has-jq").exists()

    after, again = contents(root), sample.run(*provision).stderr
    assert (contents(root), changing(server), again.count("changed: 0, failed: 0")) == (after, [], 3)


async def test_the_sample_as_a_resource_runs_again_when_a_template_changes(fleet, sample):
    sample.stack.set_config("root", str(fleet.one.home / "root"))
    assert (await sample.up()).outputs == {"cluster": {"one": "server"}}
    assert not (await sample.preview()).has_changes
    fleet.one.calls()

    sample.edit("on-failure", "always", "Boltdir/site-modules/agent/templates/unit.epp")
    assert changes(await sample.preview()) == {"provision": "update"}
    await sample.up()
    assert [call.split()[1] for call in changing(fleet.one)] == ["restart"]


def test_the_plan_functions(fleet):
    fleet.add("app/tasks/say.sh", '#!/bin/sh\nprintf %s "$PT_word"\n')
    fleet.add("app/plans/failing.pp", "plan app::failing() { fail_plan('no', 'app/no', {a => 1}) }")
    fleet.add(
        "app/plans/older.yaml",
        """
        parameters: {nodes: {type: TargetSpec}}
        steps:
          - {name: home, command: pwd, target: $nodes}
          - nodes: $nodes
            resources:
              - {file: "${home.first['stdout'].chomp}/made", parameters: {content: yaml}}
        """,
    )
    fleet.add(
        "app/plans/init.pp",
        """
        plan app(TargetSpec $targets, Sensitive[String] $key) {
          $hosts = get_targets($targets)
          wait_until_available($hosts, wait_time => 5)
          $hosts.each |$at, $host| { $host.set_var('at', $at) add_facts($host, {rack => {row => 2}}) }
          $said = parallelize($hosts) |$host| {
            run_task('app::say', $host, 'saying', word => "\\$(id) ${host.vars['at']}").first.message
          }
          write_file($key, 'key', 'one')
          run_plan('app::older', 'two')
          $printed = run_command('printf %s "$KEY"', 'one', _env_vars => {'KEY' => base64('encode', $key, 'strict')})
          $tried = apply($hosts, _noop => true) { file { "${home}/never": content => "${rack['row']}" } }
          $failed = catch_errors(['bolt/run-failure']) || { run_command('test -e key', $hosts) }
          return {
            said    => $said,
            printed => $printed.first['stdout'],
            pending => $tried.map |$result| { $result.report['noop_pending'] },
            failed  => $failed.details['result_set'].filter_set |$result| { !$result.ok }.names,
            caught  => run_plan('app::failing', _catch_errors => true) ? { Error['app/no'] => true },
            turns   => ctrl::do_until(limit => 2) || { run_command('echo >> turns', 'one') false },
          }
        }
        """,
    )

    assert fleet.json("plan", "run", "app", "targets=web", "key=hunter2-hunter2") == {
        "said": ["$(id) 0", "$(id) 1"],
        "printed": "[secret]",
        "pending": [True, True],
        "failed": ["two"],
        "caught": True,
        "turns": False,
    }
    one, two = fleet.one.home, fleet.two.home
    written = [each.read_text() for each in (one / "key", two / "made", one / "turns")]
    assert (written, (one / "never").exists()) == (["hunter2-hunter2", "yaml", "\n\n"], False)


def test_noop_runs_only_the_tasks_that_support_it(fleet):
    fleet.add("app/tasks/gentle.sh", '#!/bin/sh\necho "$PT__noop" > gentle\n')
    fleet.add("app/tasks/gentle.json", {"supports_noop": True})
    fleet.add("app/tasks/rough.sh", "#!/bin/sh\ntouch changed\n")
    fleet.add(
        "app/plans/init.pp",
        """
        plan app() {
          run_task('app::gentle', 'one', _noop => false)
          run_task('app::rough', 'one')
          run_script('app/tasks/rough.sh', 'one')
          upload_file('app/tasks/rough.sh', 'changed', 'one')
          write_file('', 'changed', 'one')
          apply('one', _noop => false) { file { "${home}/changed": content => '', noop => false } }
          if run_command('touch changed', 'one').ok { return 1 }
          run_task('app::gentle', 'two')
        }
        """,
    )
    said = fleet.run("plan", "run", "app", "--noop").stderr
    assert ((fleet.one.home / "gentle").read_text(), (fleet.one.home / "changed").exists()) == (
        "true\n",
        False,
    )
    assert (said.count(": not run: "), fleet.two.logins) == (5, 0)
    assert "init.pp:8: not previewed: this and what follows it" in said
