"""Ten commands on each of twenty hosts, which are OpenSSH servers on this machine; and the check of a long plan."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from statistics import median

import yaml

from tests.benchmarks.results import faster, row, seconds, timed
from tests.benchmarks.world import World, run
from tests.support.projects import STACKDECK
from tests.support.sshd import USER, Server, make_key, program

HOSTS, COMMANDS, TURNS = 20, 10, 5
COMMAND = "echo done >> log"
TEN_LINES = """\
  $names_N = ['a', 'b', $word].map |$name| { "${name}-N" }
  if $names_N.length > 3 and $word =~ /^x/ {
    $result_N = run_command("echo ${names_N.join(' ')}", 'localhost', _catch_errors => true)
    apply('localhost') {
      file { '/etc/N': content => $result_N.first['stdout'], mode => '0644' }
      ~> service { 'app-N': ensure => running }
    }
  } else {
    out::verbose($word ? { 'a' => 1, default => { key => $names_N[0] } })
  }
"""


def against_ssh(world: World) -> Iterator[str]:
    world.fresh_cluster()
    folder, _ = world.place(on_cluster=False)
    make_key(key := folder / "key")
    with ExitStack() as started:
        servers = [Server(folder / f"server{n}", key) for n in range(HOSTS)]
        for server in servers:
            started.callback(server.start().stop)
        targets = [{"name": f"host{n}", "config": {"ssh": each.options}} for n, each in enumerate(servers)]
        (folder / "inventory.yaml").write_text(yaml.safe_dump({"targets": targets}))
        (plans := folder / "modules/work/plans").mkdir(parents=True)
        steps = [{"command": COMMAND, "targets": "all"} for _ in range(COMMANDS)]
        (plans / "init.yaml").write_text(yaml.safe_dump({"steps": steps}))
        known = "".join(f"[127.0.0.1]:{each.port} {each.host_key}\n" for each in servers)
        (folder / "known_hosts").write_text(known)
        ssh = [program("ssh"), "-F", "none", "-i", key, "-o", "UserKnownHostsFile=known_hosts", "-l", USER]

        def call(server: Server) -> None:
            run([*ssh, "-o", "IdentityAgent=none", "-p", str(server.port), "127.0.0.1", COMMAND], folder)

        def loop() -> None:
            with ThreadPoolExecutor(HOSTS) as pool:
                list(pool.map(lambda server: [call(server) for _ in range(COMMANDS)], servers))

        def plan() -> None:
            run([*STACKDECK, "hosts", "plan", "run", "work", "--concurrency", str(HOSTS)], folder)

        ours, theirs = zip(*((timed(plan), timed(loop)) for _ in range(TURNS)), strict=True)
        assert {len((each.home / "log").read_text().split()) for each in servers} == {2 * COMMANDS * TURNS}
    work = f"`hosts plan run`, new process, {COMMANDS} commands on each of {HOSTS} hosts"
    yield faster(work, median(ours), f"{HOSTS} loops of `ssh` at once", median(theirs), 3)


def long_plan(world: World) -> Iterator[str]:
    world.fresh_cluster()
    folder, _ = world.place(on_cluster=False)
    (plans := folder / "modules/work/plans").mkdir(parents=True)
    (plans / "empty.yaml").write_text("steps: []")
    body = "".join(TEN_LINES.replace("N", str(n)) for n in range(50))
    (plans / "long.pp").write_text(f"plan work::long(String $word = 'w') {{\n{body}}}\n")

    def time_of(plan: str) -> float:
        return timed(lambda: run([*STACKDECK, "hosts", "plan", "run", plan], folder))

    turns = [(time_of("work::long"), time_of("work::empty")) for _ in range(TURNS)]
    long, empty = map(median, zip(*turns, strict=True))
    work, added = "`hosts plan run`, new process, a 500-line Puppet plan that reaches no host", long - empty
    yield row(
        work,
        seconds(long),
        f"an empty YAML plan: {seconds(empty)}",
        f"+{seconds(added)}",
        "≤ +0.3 s",
        added <= 0.3,
    )
