"""Which plans act on files that their source lacks."""

import pytest

from engine.gitops.run.omissions import find_omissions
from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import StackdeckError
from engine.model.plan import Basis, Op, Plan, Request, Step
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import ARCHIVE_SIGNATURE, ASSET_SIGNATURE, SIGNATURE
from engine.planning.diff import changed_paths

SOURCE = 'GitRepository "repo"'
LOGO = {SIGNATURE: ASSET_SIGNATURE, "path": "www/logo.png", "hash": "1"}


def folder_archive(hash_, **fields):
    return {"code": {SIGNATURE: ARCHIVE_SIGNATURE, "hash": hash_, **fields}}


def step(old, new=None, name="site"):
    urn = Urn.of("dev", "shop", "cloud:index:Thing", name)
    before = Record(urn, True, "id", old)
    if new is None:
        return Step(Op.DELETE, urn, before)
    return Step(Op.UPDATE, urn, before, Record(urn, True, "id", new), changed=changed_paths(old, new))


def check(folder, *steps, read=(), errors=(), source=SOURCE, is_artifact=True, is_first=False):
    (folder / "Pulumi.yaml").touch()
    diagnostics = tuple(Diagnostic(Severity.ERROR, each) for each in errors)
    basis = Basis(sources=dict.fromkeys(read, "digest"))
    plan = Plan(Request(), "", "", basis, steps, diagnostics=diagnostics)
    try:
        find_omissions(folder, source, is_artifact=is_artifact).require_complete(
            plan, folder, is_first=is_first
        )
    except StackdeckError as error:
        return error.diagnostic.message
    return ""


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (step({}, name="www/a b.jpeg"), "a b.jpeg"),
        (step({"source": LOGO}), "logo.png"),
        (step({"key": "code.tar.gz"}), "code.tar.gz"),
        (step({"file": ".github/workflows/ci.yml"}), "ci.yml"),
        (step({"data": {"a.gif": "x", "b": "y"}}, {"data": {"b": "y"}}), "a.gif"),
        (step({"files": ["a.zip", "b.txt"]}, {"files": ["b.txt"]}), "a.zip"),
        (step(folder_archive("1", assets={"logo.png": LOGO}), folder_archive("2", assets={})), "logo.png"),
        (step({"binaryData": {"logo": "iVBORw0KGgoAAAANSUhEUg"}}), "an image or an archive in"),
    ],
)
def test_a_plan_that_loses_an_excluded_file_is_refused(tmp_path, change, named):
    assert f"would delete what was made from {named}" in check(tmp_path, change)


@pytest.mark.parametrize(
    "change",
    [
        step({"key": "index.html"}),
        step({"icon": "https://example.com/logo.png"}),
        step({"key": "code-1.zip"}, {"key": "code-2.zip"}),
        step({"key": "code.zip", "size": 1}, {"key": "code.zip"}),
        step(folder_archive("1", path="www"), folder_archive("2", path="www")),
    ],
)
def test_other_changes_pass(tmp_path, change):
    assert check(tmp_path, change, read=["www/"]) == ""


@pytest.mark.parametrize(
    "change", [step({}), step(folder_archive("1", path="www"), folder_archive("2", path="www"))]
)
def test_a_stacks_first_plan_removes_nothing_that_may_come_from_a_folder(tmp_path, change):
    assert "the program reads a folder" in check(tmp_path, change, read=["www/"], is_first=True)
    assert check(tmp_path, change, read=["__main__.py"], is_first=True) == ""


@pytest.mark.parametrize(
    ("name", "text", "is_refused"),
    [
        (".sourceignore", "/docs\n", False),
        (".sourceignore", "# Nothing.\n\n", True),
        ("other.png", "", False),
    ],
)
def test_the_source_may_show_that_the_defaults_are_off(tmp_path, name, text, is_refused):
    (tmp_path / name).write_text(text)
    assert bool(check(tmp_path, step({"source": LOGO}))) == is_refused


def test_a_failure_that_names_an_excluded_file_is_explained(tmp_path):
    error = "can't read the asset code.zip: No such file or directory"
    assert check(tmp_path, errors=[error]) == f"files are missing from its source: {error}"
    assert check(tmp_path, errors=["NameError: x"]) == ""


@pytest.mark.parametrize("how", [{}, {"source": "", "is_artifact": False}], ids=["flux", "submodule"])
def test_a_folder_that_came_empty_matters_only_if_the_program_reads_it(tmp_path, how):
    (tmp_path / "www/images").mkdir(parents=True)
    assert "the program reads www/images" in check(tmp_path, step({}), read=["www/", "www/images/"], **how)
    assert check(tmp_path, step({}), read=["www/"], **how) == ""


def test_a_pointer_of_git_lfs_is_not_taken_for_the_file(tmp_path):
    (tmp_path / "film.mp4").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
    assert "only Git LFS pointers: film.mp4" in check(tmp_path, step({}), read=["film.mp4"], source="")
