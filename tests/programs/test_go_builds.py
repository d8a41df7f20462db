"""When a Go program is built again. These programs only print, so they need no SDK and link quickly."""

import json
import os
import shutil

import pytest

from engine.programs.languages import Languages
from tests.support.spies import Spy

MODULE = "module shop\n\ngo 1.21\n\nrequire example.com/lib v0.0.0\n\nreplace example.com/lib => ../{}\n"
PRINTING = 'var word = "{}"\n\nfunc main() {{ println(word) }}'
EMBEDDING = """
import ("embed"; "example.com/lib")

//go:embed pages
var pages embed.FS

func main() {
    first, _ := pages.ReadFile("pages/a.txt")
    second, _ := pages.ReadFile("pages/empty/b.txt")
    println("one", lib.Word, string(first)+string(second))
}
"""


@pytest.fixture
def spy_on_go(go, tmp_path, monkeypatch):
    def start(before: str = "") -> Spy:
        spy = Spy(shutil.which("go"), tmp_path / "spy", before)
        monkeypatch.setenv("PATH", f"{tmp_path / 'spy'}{os.pathsep}{os.environ['PATH']}")
        return spy

    return start


def printed(go, program=None, **settings) -> str:
    recorded = go.attempt(program, **settings)
    assert recorded.printed, [each.headline for each in recorded.errors]
    return recorded.printed[0]


def write_library(go, folder: str, word: str) -> None:
    go.write(f"{folder}/go.mod", "module example.com/lib\n\ngo 1.21\n")
    go.write(f"{folder}/lib.go", f'package lib\n\nconst Word = "{word}"\n')


def test_nothing_is_built_while_the_inputs_of_a_build_stay_the_same(go, spy_on_go):
    spy = spy_on_go()
    program = (
        'import "os"\n\nfunc main() { text, _ := os.ReadFile("motd.txt"); println("one", string(text)) }'
    )
    go.write("motd.txt", "hello")
    assert printed(go, program) == "one hello"
    assert "build" in spy.runs()

    go.write("motd.txt", "goodbye")
    assert printed(go, config={"shop:size": "2"}) == "one goodbye"
    go.loop.run(go.runner.validate(go.program))
    go.runner = Languages()
    assert printed(go, preview=False) == "one goodbye"
    assert set(spy.runs()) == {"env"}

    assert printed(go, program.replace("one", "two")) == "two goodbye"
    assert set(spy.runs()) == {"env", "build"}
    assert printed(go, program) == "one goodbye"
    assert spy.runs() == ["env"]


@pytest.mark.slow
def test_a_change_to_any_file_of_the_build_is_built(go):
    go.write("go.mod", MODULE.format("lib"))
    write_library(go, "../lib", "old")
    write_library(go, "../fork", "fork")
    go.write("pages/a.txt", "a")
    (go.folder / "pages/empty").mkdir()
    assert printed(go, EMBEDDING) == "one old a"

    write_library(go, "../lib", "new")
    assert printed(go) == "one new a"
    go.write("pages/a.txt", "A")
    assert printed(go) == "one new A"
    go.write("pages/empty/b.txt", "b")
    assert printed(go) == "one new Ab"
    go.write("go.mod", MODULE.format("fork"))
    assert printed(go) == "one fork Ab"
    go.write("../go.work", "go 1.21\n\nuse ./shop\n\nreplace example.com/lib => ./lib\n")
    assert printed(go) == "one new Ab"


def test_a_newly_imported_package_and_a_vendored_one_are_followed(go):
    go.write("go.mod", "module shop\n\ngo 1.21\n\nrequire example.com/lib v1.0.0\n")
    go.write("vendor/modules.txt", "# example.com/lib v1.0.0\n## explicit; go 1.21\nexample.com/lib\n")
    write_library(go, "vendor/example.com/lib", "old")
    program = "/*\nfunc */\n" + PRINTING.format("none")
    assert printed(go, program) == "none"

    importing = program.replace("*/", '*/\nimport "example.com/lib"').replace('"none"', "lib.Word")
    assert printed(go, importing) == "old"
    write_library(go, "vendor/example.com/lib", "new")
    assert printed(go) == "new"


def test_the_users_flags_apply_wherever_they_are_set(go, monkeypatch, tmp_path):
    monkeypatch.setenv("GOENV", str(tmp_path / "settings"))
    monkeypatch.delenv("GOFLAGS")
    assert printed(go, PRINTING.format("plain")) == "plain"

    (tmp_path / "settings").write_text("GOFLAGS=-ldflags=-X=main.word=file\n")
    assert printed(go) == "file"
    monkeypatch.setenv("GOFLAGS", "'-ldflags=-X main.word=variable'")
    assert printed(go) == "variable"
    monkeypatch.setenv("GOFLAGS", "-ldflags=shop=-X=main.word=pattern")
    assert printed(go) == "pattern"


def test_go_decides_for_itself_if_a_flag_names_other_inputs(go, monkeypatch, tmp_path):
    (tmp_path / "overlay").write_text(json.dumps({"Replace": {"main.go": "../other.txt"}}))
    monkeypatch.setenv("GOFLAGS", f"-overlay={tmp_path / 'overlay'}")
    for word in "one", "two":
        go.write("../other.txt", go.header + PRINTING.format(word))
        assert printed(go, PRINTING.format("hidden")) == word


def test_a_build_is_not_reused_if_a_file_was_changed_and_changed_back_while_it_ran(go, spy_on_go):
    go.write("../other", go.header + PRINTING.format("other"))
    swap = f'cp main.go ../own; cat ../other > main.go; rm ../other; "{shutil.which("go")}" "$@"; cat ../own > main.go'
    spy_on_go(f'if [ "$1" = build -a -e ../other ]; then {swap}; exit; fi')

    assert printed(go, PRINTING.format("own")) == "other"
    assert printed(go) == "own"


def test_a_build_target_that_was_overwritten_is_built_again(go):
    go.options = {"buildTarget": "../shop.bin"}
    assert printed(go, PRINTING.format("own")) == "own"

    shutil.copy(shutil.which("true"), go.folder / "../shop.bin")
    assert printed(go) == "own"


def test_a_compiler_without_the_option_for_a_large_heap_still_builds(go, spy_on_go):
    spy = spy_on_go('for each; do shift; set -- "$@" "$(echo "$each" | sed s/gcstart/gcstart_gone/)"; done')
    go.runner = Languages()

    assert printed(go, PRINTING.format("built")) == "built"
    assert spy.runs().count("build") == 2
