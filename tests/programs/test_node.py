"""JavaScript and TypeScript, on the real SDK."""

import asyncio
import json
import shutil

import psutil
import pytest

from engine.model.errors import StackdeckError
from engine.model.values import Secret
from engine.support.sources import current_digests
from tests.support import sdks
from tests.support.cluster import wait_for
from tests.support.processes import children_running, is_alive

slow = pytest.mark.slow


def node_processes():
    return children_running("start.cjs")


def spare(harness):
    """The one process that waits for the next run."""

    async def started():
        while not node_processes():
            await asyncio.sleep(0.05)

    harness.loop.run(asyncio.wait_for(started(), 20))
    [process] = node_processes()
    return process


def test_a_program_declares_exports_prints_and_names_its_sources(node):
    node.write("lib/size.js", "module.exports = 3;")
    node.write("motd.txt", "hello")
    node.write("pages/a.html", "")
    node.write("out/log.txt", "")
    recorded = node.run(
        """
        const fs = require("fs");
        const config = new pulumi.Config();
        const web = new pulumi.ComponentResource("test:index:Web", "web");
        thing("one", { size: require("./lib/size"), motd: fs.readFileSync("motd.txt", "utf8") });
        web.urn.apply(() => {
          new pulumi.CustomResource("test:index:Thing", "late", {});
        });
        fs.writeFileSync("out/log.txt", String(fs.readdirSync("pages")));
        fs.readFileSync("out/log.txt");
        console.log("made", pulumi.secret("made-up-secret") && "made-up-secret");
        pulumi.secret(undefined);
        config.requireSecret("token").apply((text) => text.toUpperCase()).apply(console.log);
        exports.token = config.requireSecret("token");
        exports.where = [pulumi.getProject(), pulumi.getStack(), pulumi.runtime.isDryRun(), config.get("config:odd")];
        """,
        config={"shop:token": "swordfish", "shop:config:odd": "kept"},
        secret_keys=("shop:token",),
    )

    assert recorded.goals["one"].inputs == {"size": 3, "motd": "hello"}
    places = {name: (str(goal.location), goal.deferred) for name, goal in recorded.goals.items()}
    assert (places["web"], places["late"]) == (("index.js:5", False), ("index.js:8", True))
    assert recorded.exports == {"token": Secret("swordfish"), "where": ["shop", "dev", True, "kept"]}
    assert recorded.printed == ["made [secret]", "[secret]"]
    sources = recorded.result.sources
    assert set(sources) == {"index.js", "lib/size.js", "motd.txt", "pages/", "package.json", "tsconfig.json"}
    assert sources == current_digests(sources, node.folder)


def test_only_the_result_of_unsecret_is_reported_as_revealed(node):
    program = """
        exports.closed = pulumi.secret("swordfish");
        exports.open = pulumi.unsecret(exports.closed);
        exports.computed = exports.open.apply((text) => text.toUpperCase());
        """

    recorded = node.run(program)

    assert (recorded.revealed, recorded.exports["open"]) == ({"open": True}, "swordfish")


def test_the_spare_runs_the_saved_code_and_is_dropped_when_what_it_started_with_changes(node):
    program = """
        const k8s = require("@pulumi/kubernetes");
        new k8s.core.v1.ConfigMap("map", { data: { word: "WORD", level: new pulumi.Config().get("level") } });
        exports.pid = process.pid;
        """
    cold = node.run(program.replace("WORD", "one"))

    waiting = spare(node)
    warm = node.run()
    assert warm.exports["pid"] == waiting.pid
    assert warm.goals == cold.goals
    assert warm.result == cold.result

    waiting = spare(node)
    edited = node.run(program.replace("WORD", "two"))
    assert (edited.exports["pid"], edited.goals["map"].inputs["data"]) == (waiting.pid, {"word": "two"})

    waiting = spare(node)
    configured = node.run(config={"shop:level": "debug"})
    assert configured.goals["map"].inputs["data"]["level"] == "debug"
    assert not waiting.is_running()

    spare(node)
    node.loop.run(node.runner.close())
    assert not node_processes()


@slow
def test_a_spare_serves_no_update_and_no_changed_manifest_and_may_die(node):
    node.run("exports.preview = pulumi.runtime.isDryRun();")
    spare(node)
    assert node.run(preview=False).exports == {"preview": False}

    spare(node)
    node.write("other.js", "exports.other = true;")
    node.write("package.json", '{"main": "other.js"}')
    assert node.run().exports == {"other": True}

    (killed := spare(node)).kill()
    wait_for(lambda: not psutil.pid_exists(killed.pid), "the spare to end")
    assert node.run().exports == {"other": True}


@pytest.mark.parametrize(
    ("program", "line", "message"),
    [
        ('thing("a", {});\nnull.size;', 4, "TypeError: Cannot read properties of null (reading 'size')"),
        ("const a = 1;\nconst b = ;", 4, "SyntaxError: Unexpected token ';'"),
        ('`http://${pulumi.output("x")}`;', 3, "an Output was turned into a string"),
        pytest.param(
            'JSON.stringify(pulumi.output("x"));', 3, "JSON.stringify was given an Output", marks=slow
        ),
        pytest.param(
            'thing("a", {\n b: pulumi.output(1).apply(() => { throw new Error("no"); }) });',
            4,
            "no",
            marks=slow,
        ),
        pytest.param('require("left-pad/x");', 3, "the module 'left-pad/x' can't be found", marks=slow),
        pytest.param('JSON.parse("{");', 3, "SyntaxError: ", marks=slow),
        pytest.param('throw "text";', None, "text", marks=slow),
        ("process.exit(0);", None, "the program exited with status"),
        pytest.param(
            "exports.never = new Promise(() => {});",
            None,
            "the program ended while it still waited",
            marks=slow,
        ),
    ],
)
def test_an_error_names_the_users_line(node, program, line, message):
    error = node.error(program)

    assert error.message.startswith(message)
    assert (error.location and str(error.location)) == (line and f"index.js:{line}")
    assert {frame.location.path for frame in error.frames} <= {"index.js"}


def test_missing_config_can_be_asked_for(node):
    error = node.error('new pulumi.Config().requireSecret("token");')

    assert (error.missing_config, error.missing_config_is_secret) == ("shop:token", True)
    assert error.headline == 'index.js:3: the config value "token" is missing'


@slow
def test_a_stuck_program_is_stopped_with_what_it_started_and_its_sources_are_known(node, monkeypatch):
    monkeypatch.setenv("STACKDECK_PROGRAM_TIMEOUT", "6")
    recorded = node.attempt('console.log(require("child_process").spawn("sleep", ["600"]).pid);\nfor (;;);')

    assert "no progress for 6 s" in recorded.errors[0].message
    assert "index.js" in recorded.result.sources
    pid = int(recorded.printed[0])
    assert not is_alive(pid)


@slow
def test_transforms_are_called_back(node):
    recorded = node.run(
        """
        pulumi.runtime.registerResourceTransform(({ props, opts }) => ({ props: { ...props, tag: "x" }, opts }));
        thing("one", { size: 1 });
        """
    )

    assert recorded.goals["one"].inputs == {"size": 1, "tag": "x"}


def test_a_type_error_lets_a_preview_pass_and_stops_an_update(typescript):
    typescript.write("size.ts", 'interface Unused {\n  a: 1;\n}\nexport const size: number = "3";\n')
    recorded = typescript.run(
        'import { size } from "./size";\nnew Thing("test:index:Thing", "one", { size });'
    )
    assert (recorded.goals["one"].inputs, str(recorded.goals["one"].location)) == (
        {"size": "3"},
        "index.ts:4",
    )
    assert {"index.ts", "size.ts"} <= recorded.result.sources.keys()

    typescript.loop.run(typescript.runner.close())
    with pytest.raises(StackdeckError, match=r"size.ts:4: Type 'string' is not assignable .*\(TS2322\)"):
        typescript.loop.run(typescript.runner.validate(typescript.program))


@slow
def test_a_passed_type_check_holds_only_until_a_file_of_it_changes(typescript):
    typescript.write("types.ts", "export type Size = number;")
    typescript.write("text.ts", "Only read, and never run.")
    typescript.write("late.ts", "export const late = 1;")
    typescript.run(
        'import type { Size } from "./types";\nexport const size: Size = 3;\n'
        'require("fs").readFileSync("text.ts");\nrequire("./late");'
    )
    typescript.loop.run(typescript.runner.validate(typescript.program))

    typescript.write("late.ts", "export const late: string = 1;")
    with pytest.raises(StackdeckError, match=r"late.ts:1: Type 'number'"):
        typescript.loop.run(typescript.runner.validate(typescript.program))

    typescript.write("types.ts", "export type Size = string;")
    with pytest.raises(StackdeckError, match=r"index.ts:4: Type 'number'"):
        typescript.loop.run(typescript.runner.validate(typescript.program))

    typescript.write("lax.json", '{"compilerOptions": {"noCheck": true}}')
    typescript.options = {"tsconfig": "lax.json"}
    typescript.loop.run(typescript.runner.validate(typescript.program))
    assert "lax.json" in typescript.run().result.sources


@slow
@pytest.mark.parametrize("suffix", ["js", "ts"])
@pytest.mark.parametrize("kind", ["commonjs", "module"])
def test_lines_and_sources_hold_in_each_kind_of_module(typescript, kind, suffix):
    harness, is_plain = typescript, (kind, suffix) == ("commonjs", "js")
    harness.write("package.json", json.dumps({"type": kind}))
    harness.entry, lib = f"index.{suffix}", f"the lib.{suffix}"
    if is_plain:
        harness.header = (
            'const pulumi = require("@pulumi/pulumi");\nclass Thing extends pulumi.CustomResource {}\n'
        )
    name = "./the lib.js" if kind == "module" else "./the lib"
    use = f'const {{ size }} = require("{name}");' if is_plain else f'import {{ size }} from "{name}";'
    export = "exports.size = " if is_plain else "export const size = "

    harness.write(lib, f"// A size.\n{export}3;")
    recorded = harness.run(f'{use}\nnew Thing("test:index:Thing", "one", {{ size }});')
    assert (recorded.goals["one"].inputs, str(recorded.goals["one"].location)) == (
        {"size": 3},
        f"{harness.entry}:4",
    )
    assert set(recorded.result.sources) == {harness.entry, lib, "package.json", "tsconfig.json"}

    spare(harness)
    harness.write(lib, f"// A size.\n{export}4;")
    assert harness.run().goals["one"].inputs == {"size": 4}

    for mistake in "JSON.parse('{');", ");":
        harness.write(lib, f"// A size.\n\n{export}{mistake}")
        recorded = harness.attempt()
        assert str(recorded.errors[0].location) == f"{lib}:3", recorded.errors
        assert lib in recorded.result.sources


@slow
def test_typescript_runs_and_is_checked_on_the_compiler_that_comes_with_the_sdk(typescript):
    (modules := typescript.folder / "node_modules").unlink()
    shutil.copytree(sdks.NODE_MODULES / "@pulumi/pulumi", modules / "@pulumi/pulumi")
    for package in sdks.NODE_MODULES.iterdir():
        if package.name not in ("@pulumi", "@types", "typescript", "ts-node"):
            (modules / package.name).symlink_to(package)

    for _ in "no tsconfig", "a new one", "warm":
        recorded = typescript.run('const size: string = 3;\nnew Thing("test:index:Thing", "one", { size });')
        assert str(recorded.goals["one"].location) == "index.ts:4"
        assert set(recorded.result.sources) == {"index.ts", "package.json", "tsconfig.json"}
        typescript.write("tsconfig.json", "{}")
        spare(typescript)
    with pytest.raises(StackdeckError, match=r"index.ts:3: .*\(TS2322\)"):
        typescript.loop.run(typescript.runner.validate(typescript.program))
    assert str(typescript.error("\nconst size = ;").location) == "index.ts:3"


@slow
def test_a_workspace_shares_its_packages_and_its_own_are_sources(node, tmp_path):
    (node.folder / "node_modules").unlink()
    node.write("../common/index.js", "exports.size = 3;")
    node.write("../setup.js", 'process.env.GREETING = "hello";')
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules/@pulumi").symlink_to(sdks.NODE_MODULES / "@pulumi")
    (tmp_path / "node_modules/common").symlink_to("../common")
    node.entry, node.main = "src/app.js", node.folder / "src/app.js"
    node.options["nodeargs"] = "--require '../../setup.js'"

    recorded = node.run('exports.got = [require("common").size, process.env.GREETING];')

    assert recorded.exports == {"got": [3, "hello"]}
    assert {"../common/index.js", "../setup.js", "src/app.js"} <= recorded.result.sources.keys()


@pytest.mark.parametrize(
    ("files", "options", "hint"),
    [
        ({}, {}, "`npm add @pulumi/pulumi`"),
        (
            {"package.json": '{"dependencies": {"@pulumi/pulumi": "3"}}', "yarn.lock": ""},
            {},
            "`yarn install`",
        ),
        ({"../pnpm-lock.yaml": ""}, {}, "`pnpm add"),
        ({"package.json": '{"packageManager": "pnpm@10.0.0"}', "yarn.lock": ""}, {}, "`pnpm add"),
        ({"yarn.lock": ""}, {"packagemanager": "npm"}, "`npm add"),
        ({".pnp.cjs": ""}, {}, "nodeLinker node-modules"),
    ],
)
def test_a_missing_sdk_gets_the_command_of_the_projects_package_manager(node, files, options, hint):
    (node.folder / "node_modules").unlink()
    for name, text in files.items():
        node.write(name, text)
    node.options = options

    with pytest.raises(StackdeckError) as raised:
        node.attempt("")

    assert hint in raised.value.diagnostic.hint


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"swc": True}, '"swc" in Pulumi.yaml is not supported'),
        ({"typescript": "no"}, "must be true or false"),
        ({"packagemanager": "deno"}, '"deno" is not supported'),
        ({"tsconfig": "none.json"}, '"none.json" that Pulumi.yaml names'),
        ({"nodeargs": "'open"}, "no closing quotation"),
    ],
)
def test_a_bad_option_is_refused_by_name(node, options, message):
    node.options = options
    with pytest.raises(StackdeckError, match=message):
        node.attempt("")


@pytest.mark.parametrize(("language", "tool"), [("node", "node"), ("go", "go")])
def test_a_missing_toolchain_gets_the_command_that_installs_it(request, monkeypatch, language, tool):
    harness = request.getfixturevalue(language)
    assert shutil.which(tool)
    monkeypatch.setenv("PATH", str(harness.folder))

    with pytest.raises(StackdeckError, match=f"`{tool}` is not on PATH") as raised:
        harness.attempt("")

    assert " install " in raised.value.diagnostic.hint
