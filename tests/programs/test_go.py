"""Go programs. Those that import Pulumi's SDK take seconds to link, and so are slow."""

import pytest

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Secret
from engine.support.sources import current_digests
from tests.support import sdks

slow = pytest.mark.slow

OPENING = """package main

import ("fmt"; "os"; "github.com/pulumi/pulumi/sdk/v3/go/pulumi")
import ("github.com/pulumi/pulumi/sdk/v3/go/pulumi/config")

var _, _, _ = fmt.Sprint, os.Exit, config.New


func main() { pulumi.Run(func(ctx *pulumi.Context) error {
"""
"""A program's own first line is line 10."""

THING = """
package main

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

type Thing struct{ pulumi.CustomResourceState }

func NewThing(ctx *pulumi.Context, name string, inputs pulumi.Map) *Thing {
    var thing Thing
    ctx.RegisterResource("test:index:Thing", name, inputs, &thing)
    return &thing
}
"""

DECLARING = """
inputs := pulumi.Map{"size": pulumi.Int(3)}
one := NewThing(ctx, "one", inputs)
one.ID().ApplyT(func(pulumi.ID) bool {
    return NewThing(ctx, "late", nil) != nil
})
fmt.Println("token:", config.Get(ctx, "token"))
fmt.Println("made", "hunter22")
ctx.Export("made", pulumi.ToSecret("hunter22"))
ctx.Export("token", config.RequireSecret(ctx, "token"))
ctx.Export("preview", pulumi.Bool(ctx.DryRun()))
return nil })}
"""

FAILING = """
one := NewThing(ctx, "one", nil)
how := config.Get(ctx, "how")
switch how {
case "panic": fmt.Println([]int{}[os.Getpid()])
case "config": config.RequireSecret(ctx, "token")
case "error": return fmt.Errorf("no room")
case "string": NewThing(ctx, "two", pulumi.Map{"url": pulumi.String(fmt.Sprint(one.ID()))})
case "exit": os.Exit(0)
case "loop": <-make(chan int)
}
return nil })}
"""


@pytest.fixture
def with_sdk(go):
    sdks.write_go_module(go.folder)
    go.header = OPENING
    go.write("thing.go", THING)
    return go


def binaries(home):
    return {path: path.stat().st_mtime_ns for path in home.glob("stackdeck/cache/builds/*/*/program")}


@slow
def test_a_program_is_built_once_outside_the_project_and_runs_on_the_sdk(with_sdk, home):
    secret = {"config": {"shop:token": "swordfish"}, "secret_keys": ("shop:token",)}
    recorded = with_sdk.run(DECLARING, **secret)

    assert recorded.goals["one"].inputs == {"size": 3}
    places = {name: (str(goal.location), goal.deferred) for name, goal in recorded.goals.items()}
    assert (places["one"], places["late"]) == (("main.go:11", False), ("main.go:13", True))
    assert recorded.exports == {"token": Secret("swordfish"), "made": Secret("hunter22"), "preview": True}
    assert "made [secret]" in recorded.printed
    assert recorded.result.may_have_skipped_resources
    assert set(recorded.result.sources) == {"main.go", "thing.go", "*.go", "go.mod", "go.sum"}
    assert {path.name for path in with_sdk.folder.iterdir()} == {"main.go", "thing.go", "go.mod", "go.sum"}

    built = binaries(home)
    with_sdk.loop.run(with_sdk.runner.validate(with_sdk.program))
    assert with_sdk.run(preview=False, **secret).exports["preview"] is False
    assert len(built) == 1
    assert binaries(home) == built


@slow
def test_a_resource_that_is_left_out_fails_nothing_that_uses_it(with_sdk):
    program = 'ctx.Export("id", NewThing(ctx, "left-out", nil).ID())\nreturn nil })}'

    exports = [with_sdk.run(program, preview=preview).exports for preview in (True, False)]

    assert exports == [{"id": UNKNOWN}] * 2


@slow
def test_each_way_to_fail_is_explained(with_sdk, monkeypatch):
    monkeypatch.setenv("STACKDECK_PROGRAM_TIMEOUT", "3")
    errors = {
        how: with_sdk.error(FAILING, config={"shop:how": how})
        for how in ("panic", "config", "error", "string", "exit", "loop")
    }

    assert errors["panic"].headline.startswith("main.go:13: panic: runtime error: index out of range")
    assert errors["config"].headline == 'main.go:14: the config value "token" is missing'
    assert (errors["config"].missing_config, errors["config"].missing_config_is_secret) == (
        "shop:token",
        True,
    )
    assert errors["error"].headline == "no room"
    assert errors["string"].headline.startswith("main.go:16: an Output was turned into a string")
    assert errors["exit"].headline == "the program exited with status 0 before it finished"
    assert errors["loop"].headline == "main.go:18: the program made no progress for 3 s, and was stopped"


@slow
def test_a_binary_can_be_put_where_the_project_says_or_be_its_own(with_sdk):
    with_sdk.options = {"buildTarget": "bin/shop"}
    with_sdk.run('ctx.Export("word", pulumi.String("built"))\nreturn nil })}')

    (with_sdk.folder / "main.go").unlink()
    with_sdk.options = {"binary": "bin/shop"}
    recorded = with_sdk.run()

    assert recorded.exports == {"word": "built"}
    assert set(recorded.result.sources) == {"bin/shop"}


def test_compile_errors_name_their_files_and_lines(go):
    go.write("sizes/sizes.go", 'package sizes\n\nvar Large int = "3"\nvar Small = missing\n')
    recorded = go.attempt('import "shop/sizes"\n\nfunc main() { println(sizes.Large) }')

    assert [str(error.location) for error in recorded.errors] == ["sizes/sizes.go:3", "sizes/sizes.go:4"]
    assert recorded.errors[1].message == "undefined: missing"
    assert recorded.errors[1].frames[0].code == "var Small = missing"
    assert not recorded.result.clean
    with pytest.raises(StackdeckError, match=r"sizes/sizes.go:3: cannot use"):
        go.loop.run(go.runner.validate(go.program))


def test_a_program_that_never_calls_pulumi_is_reported_as_unfinished(go):
    recorded = go.attempt('func main() { println("hello") }')

    assert recorded.printed == ["hello"]
    assert [error.message for error in recorded.errors] == [
        "the program exited with status 0 before it finished"
    ]


def test_a_panic_shows_only_the_users_frames(go):
    recorded = go.attempt('func fail() {\n\tpanic("no room")\n}\n\nfunc main() { fail() }')

    [error] = recorded.errors
    assert (error.headline, recorded.printed) == ("main.go:4: panic: no room", [])
    assert [frame.location.line for frame in error.frames] == [7, 4]


def test_the_sources_are_all_that_the_build_and_a_spelled_out_read_depend_on(go):
    go.write(
        "go.mod",
        "module shop\n\ngo 1.21\n\nrequire example.com/lib v0.0.0\n\nreplace example.com/lib => ../lib\n",
    )
    go.write("../lib/go.mod", "module example.com/lib\n\ngo 1.21\n")
    go.write("../lib/lib.go", "package lib\n")
    for name in "pages/a.html", "a.yaml", "motd.txt":
        go.write(name, "")
    sources = go.attempt(
        """
        import (_ "example.com/lib"; "embed"; "os"; "not/there")

        //go:embed pages *.yaml
        var files embed.FS

        func main() { os.ReadFile("motd.txt") }
        """
    ).result.sources

    def is_noticed(name):
        before = current_digests(sources, go.folder)
        with (go.folder / name).open("a") as file:
            file.write("\n")
        return current_digests(sources, go.folder) != before

    assert sources == current_digests(sources, go.folder)
    edited = ["main.go", "go.mod", "../lib/lib.go", "../lib/go.mod", "pages/a.html", "a.yaml", "motd.txt"]
    assert all(map(is_noticed, [*edited, "new.go", "../lib/new.go", "pages/b.html", "b.yaml"]))
    assert not any(map(is_noticed, ["plan.json", "README.md"]))


def test_a_preview_neither_downloads_a_module_nor_edits_go_mod(go, monkeypatch):
    (proxy := go.folder.parent / "proxy").mkdir()
    monkeypatch.setenv("GOPROXY", proxy.as_uri())
    monkeypatch.setenv("GOFLAGS", "-mod=mod")

    error = go.error('import _ "example.com/lib"\n\nfunc main() {}')

    assert (str(error.location), error.hint) == ("main.go:3", "Install it with `go mod tidy`.")
    assert (go.folder / "go.mod").read_text() == "module shop\n\ngo 1.21\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"binary": "none"}, '"none" that Pulumi.yaml names'),
        ({"binary": "a", "buildTarget": "b"}, "both"),
        ({"tags": "x"}, '"tags" in Pulumi.yaml is not supported'),
        ({}, "there is no program: main.go"),
    ],
)
def test_a_bad_option_or_no_program_is_refused_by_name(go, options, message):
    go.options = options
    with pytest.raises(StackdeckError, match=message):
        go.attempt()
