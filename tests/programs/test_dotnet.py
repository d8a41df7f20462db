"""What can be shown of .NET without its SDK: how a program is started and reached, and how its errors are read."""

import asyncio
import os
import subprocess
import sys
from contextlib import closing

import pytest

from engine.model.errors import StackdeckError
from engine.programs.dotnet.toolchain import Dotnet, explain_build
from engine.programs.relay import relaying
from engine.protocol.sockets import private_folder
from tests.programs.conftest import ProgramHarness

# Started as a self-contained binary. Like the .NET SDK, it takes its settings from the environment and dials a port.
PROGRAM = """
import asyncio, os, pulumi

def program():
    pulumi.CustomResource("test:index:Thing", "one", {"size": pulumi.Config().require("size")})
    pulumi.export("address", os.environ["PULUMI_MONITOR"])

names = "PROJECT", "STACK", "MONITOR", "ENGINE"
pulumi.runtime.configure(pulumi.runtime.Settings(*(os.environ[f"PULUMI_{name}"] for name in names)))
asyncio.run(pulumi.runtime.run_in_stack(program))
"""


@pytest.fixture
def dotnet(tmp_path, languages):
    harness = ProgramHarness(tmp_path / "shop", *languages)
    harness.runtime, harness.entry, harness.header = "dotnet", "Program.cs", ""
    harness.write("shop.csproj", "<Project/>")
    return harness


def test_a_binary_reaches_the_monitor_through_a_loopback_port(dotnet):
    dotnet.write("shop", f"#!{sys.executable}\n{PROGRAM}")
    (dotnet.folder / "shop").chmod(0o755)
    dotnet.options = {"binary": "shop"}

    recorded = dotnet.run(config={"shop:size": "3"})

    assert recorded.goals["one"].inputs == {"size": "3"}
    assert recorded.exports["address"].startswith("127.0.0.1:")


async def test_the_port_serves_no_process_but_the_program():
    async def greet(reader, writer):
        writer.write(b"hello")
        writer.close()

    async def answer_if_the_program_is(pid):
        async with relaying(path, lambda: pid) as address:
            reader, writer = await asyncio.open_connection(*address.split(":"))
            with closing(writer):
                return await reader.read()

    with private_folder() as folder, subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        async with await asyncio.start_unix_server(greet, path := f"{folder}/monitor"):
            assert await answer_if_the_program_is(os.getpid()) == b"hello"
            assert await answer_if_the_program_is(other.pid) == b""


def test_without_the_sdk_the_error_has_the_command_that_installs_it(dotnet, monkeypatch):
    monkeypatch.setenv("PATH", str(dotnet.folder))

    with pytest.raises(StackdeckError, match="`dotnet` is not on PATH") as raised:
        dotnet.attempt("")

    assert "install dotnet" in raised.value.diagnostic.hint


def test_the_compilers_errors_name_their_lines_once_each(dotnet):
    dotnet.write("Program.cs", "// A shop.\nvar size = missing;\n")
    said = "error CS0103: The name 'missing' does not exist in the current context"
    line = f"{dotnet.folder}/Program.cs(2,12): {said} [{dotnet.folder}/shop.csproj]\n"

    [error] = explain_build(f"{line}\nBuild FAILED.\n\n{line}", dotnet.program)

    assert error.headline == f"Program.cs:2: {said.removeprefix('error ')}"
    assert error.frames[0].code == "var size = missing;"


def test_an_exception_names_its_line_and_missing_config_its_key(dotnet):
    thrown = (
        "Running program '/cache/shop.dll' failed with an unhandled exception:\n"
        "System.InvalidOperationException: no room\n"
        f"   at void Program.<Main>$(string[] args)+() => {{ }} in {dotnet.folder}/Program.cs:line 7\n"
        "   at async Task<int> Pulumi.Deployment.RunAsync() in /_/sdk/Pulumi/Deployment/Deployment_Run.cs:line 9"
    )
    missing = "Missing Required configuration variable 'shop:size'\n\tplease set a value"

    assert all(map(Dotnet.failure_patterns.fatal_log.search, [thrown, missing]))
    assert (
        Dotnet().explain(thrown, dotnet.program).headline
        == "Program.cs:7: System.InvalidOperationException: no room"
    )
    assert Dotnet().explain(missing, dotnet.program).missing_config == "shop:size"
