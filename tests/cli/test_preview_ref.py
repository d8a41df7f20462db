"""`preview --ref`."""

import shutil
import subprocess
import sys
import tempfile

import pytest

from engine.api.project import OpenProject
from engine.model.errors import StackdeckError
from engine.model.plan import Request
from engine.support.sources import SDK_LIST
from tests.support.repositories import Repo

PROGRAM = """\
import pathlib, pulumi
pulumi.export("size", pulumi.Config().require("size"))
pulumi.export("shared", pathlib.Path("../shared.txt").read_text())
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def repo(tmp_path, backend, temporary, monkeypatch):
    """The project `app`, with its state in a relative backend. The tag `v1` is one commit behind."""
    monkeypatch.delenv("PULUMI_BACKEND_URL")
    repo = Repo.init(tmp_path / "repo")
    repo.commit("Empty")
    first = {
        ".gitignore": "state/\n*.env\n",
        ".gitattributes": "shared.txt export-ignore\n",
        "shared.txt": "one",
        "app/Pulumi.yaml": "name: app\nruntime: python\nbackend:\n  url: file://./state\n",
        "app/Pulumi.dev.yaml": "config:\n  app:size: small\n",
        "app/__main__.py": PROGRAM,
    }
    repo.git("tag", "--annotate", "--message=v1", "v1", repo.commit("First", first))
    repo.commit("Second", {"shared.txt": "two", "app/Pulumi.dev.yaml": "config:\n  app:size: large\n"})
    (repo.folder / "app/state").mkdir()
    project = OpenProject(repo.folder / "app")
    project.create_stack("other")
    project.create_stack("dev")
    return repo


async def plan_at(repo, ref):
    with OpenProject(repo.folder / "app").open_at(ref) as stack:
        try:
            plan = await stack.preview()
        finally:
            await stack.close()
    assert not plan.errors, [each.headline for each in plan.errors]
    return plan


def copied(repo, ref="HEAD"):
    return OpenProject(repo.folder / "app").open_at(ref)


async def test_it_plans_the_commit_against_the_working_backend_and_changes_nothing(repo, temporary):
    stack = OpenProject(repo.folder / "app").open()
    await stack.apply(Request())
    await stack.close()
    repo.write({"app/__main__.py": "staged"})
    repo.git("add", "--all")
    before = repo.files()

    plan = await plan_at(repo, "v1")

    assert plan.old_outputs == {"size": "large", "shared": "two"}
    assert plan.new_outputs == {"size": "small", "shared": "one"}
    assert (plan.git.ref, plan.git.checkout.commit) == ("v1", repo.git("rev-parse", "v1^{commit}"))
    assert "may undo update 1" in plan.diagnostics[0].message
    assert repo.files() == before
    assert not list(temporary.glob("stackdeck-ref-*"))


def test_a_saved_plan_applies_only_in_a_checkout_of_its_commit(repo, cli, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("")
    repo.commit("Third", {"app/__main__.py": f"{PROGRAM}open({str(outside)!r}).read()\n"})
    repo.git("tag", "v3")
    repo.commit("Unrelated", {"README": ""})
    project, saved = ("-C", str(repo.folder / "app")), str(tmp_path / "plan.json")
    cli("preview", *project, "--ref", "v3", "--save-plan", saved)

    refused = cli("up", *project, "--plan", saved, "--yes", status=1)
    assert f"made with --ref from commit {repo.git('rev-parse', 'v3')[:7]}" in refused.stderr
    repo.git("switch", "--detach", "v3")
    cli("up", *project, "--plan", saved, "--yes")
    assert cli("stack", "output", *project, "--json").json == {"size": "large", "shared": "two"}


@pytest.mark.parametrize(
    ("ref", "message"),
    [
        ("nowhere", '"nowhere" is not a commit, branch or tag'),
        ("--all", '"--all" is not a commit'),
        ("", '"" is not a commit'),
        ("HEAD:app", '"HEAD:app" is not a commit'),
        ("v1..main", '"v1..main" is not a commit'),
        (":/Empty", ":/Empty has no app/Pulumi.yaml"),
    ],
)
def test_a_ref_that_is_no_commit_or_lacks_the_project_is_refused(repo, cli, temporary, ref, message):
    assert message in cli("preview", "-C", str(repo.folder / "app"), f"--ref={ref}", status=1).stderr
    assert not list(temporary.iterdir())


def test_it_needs_a_repository(cli):
    assert "--ref needs a Git repository" in cli("preview", "--ref", "main", status=1).stderr


@pytest.mark.parametrize(
    ("project", "message"),
    [
        ("name: older\nruntime: python\n", 'the project is named "older"'),
        ("name: app\nruntime: {name: go, options: {binary: app}}\n", "prebuilt program app"),
        ("name: app\nruntime: nodejs\nmain: dist/index.js\n", "prebuilt program dist/index.js"),
    ],
)
def test_another_project_or_a_program_built_from_the_working_tree_is_refused(repo, project, message):
    repo.git("tag", "other", repo.commit("Other", {"app/Pulumi.yaml": project}))
    repo.git("reset", "--hard", "HEAD~")
    repo.write({"app/.gitignore": "dist/\n", "app/dist/index.js": ""})
    with pytest.raises(StackdeckError, match=message), copied(repo, "other"):
        pass


async def test_the_stack_of_a_ref_cannot_be_updated(repo):
    with copied(repo) as stack, pytest.raises(StackdeckError, match="HEAD can only be previewed"):
        await stack.apply(Request())


def test_the_copy_gets_ignored_files_and_packages_but_no_work_in_progress(repo):
    needed = {
        "app/local.env": "ignored",
        "app/env/pyvenv.cfg": "",
        "app/env/.gitignore": "*",
        f"app/terraform_dns/{SDK_LIST}": "",
        "app/sdks/random/setup.py": "",
    }
    repo.write(needed | {"app/manifests/draft.yaml": "", "app/draft.py": ""})
    with copied(repo) as stack:
        copy = stack.project.root.parent
        assert {name: (copy / name).read_text() for name in needed} == needed
        assert not {"manifests", "draft.py"} & {each.name for each in stack.project.root.iterdir()}
        (copy / "app/local.env").write_text("rewritten")
    assert {name: (repo.folder / name).read_text() for name in needed} == needed


def test_a_workspaces_package_is_the_commits_and_an_installed_one_is_the_working_trees(repo):
    repo.commit("Library", {"lib/index.js": "committed"})
    repo.write({"lib/index.js": "edited", "node_modules/@shop/other/index.js": "installed"})
    (repo.folder / "node_modules/@shop/lib").symlink_to("../../lib")
    with copied(repo) as stack:
        scope = stack.project.root.parent / "node_modules/@shop"
        assert [(scope / each / "index.js").read_text() for each in ("lib", "other")] == [
            "committed",
            "installed",
        ]


def test_the_copy_has_submodules_filters_and_its_own_head_even_from_a_sparse_linked_worktree(repo, tmp_path):
    charts = Repo.init(tmp_path / "charts")
    charts.commit("Old", {"version": "old"})
    repo.git("submodule", "add", str(charts.folder), "charts")
    repo.git("config", "filter.upper.smudge", "tr a-z A-Z")
    commit = repo.commit("Charts", {".gitattributes": "docs/* filter=upper\n", "docs/page": "text"})
    repo.git("worktree", "add", str(tmp_path / "linked"))
    linked = Repo(tmp_path / "linked")
    linked.git("submodule", "update", "--init")
    Repo(linked.folder / "charts").commit("New", {"version": "new"})
    linked.commit("Newer charts")
    linked.git("sparse-checkout", "set", "--skip-checks", "app", "charts")
    shutil.copytree(repo.folder / "app/state", linked.folder / "app/state")
    before = repo.files()
    with OpenProject(linked.folder / "app").open_at("main", "dev") as stack:
        copy = Repo(stack.project.root.parent)
        assert [(copy.folder / each).read_text() for each in ("charts/version", "docs/page")] == [
            "old",
            "TEXT",
        ]
        assert copy.git("rev-parse", "HEAD") == commit
    assert repo.files() == before


@pytest.mark.parametrize("place", ["venv", "../../outside-env"])
async def test_the_working_virtualenv_runs_it_and_an_editable_install_is_reported(repo, place):
    environment = repo.folder / "app" / place
    project = (repo.folder / "app/Pulumi.yaml").read_text()
    project = project.replace("python", f"{{name: python, options: {{virtualenv: {place}}}}}")
    program = "import pulumi, installed, library\npulumi.export('found', installed.NAME)\n"
    repo.commit("Third", {"app/Pulumi.yaml": project, "app/__main__.py": program, "lib/library.py": ""})
    make_virtualenv(environment, [str(repo.folder / "lib")])

    plan = await plan_at(repo, "HEAD")

    assert plan.new_outputs == {"found": "in the virtualenv"}
    assert [each.message for each in plan.diagnostics] == [
        "the program read lib/library.py from the working tree, and not from HEAD"
    ]


def make_virtualenv(folder, paths):
    """One that has a module of its own, and finds the Pulumi SDK in the tests' environment."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", str(folder)], check=True)
    packages = next(folder.glob("lib/*/site-packages"))
    (packages / "installed.py").write_text("NAME = 'in the virtualenv'\n")
    ours = [each for each in sys.path if each.endswith("site-packages")]
    (packages / "paths.pth").write_text("\n".join([*ours, *paths]))


def test_an_input_with_the_temporary_path_is_reported_and_its_plan_is_not_saved(repo, cli, tmp_path):
    program = (
        "import os, pulumi\npulumi.ComponentResource('app:index:Site', 'site', {'folder': os.getcwd()})\n"
    )
    repo.commit("Absolute", {"app/__main__.py": program})
    saved = tmp_path / "plan.json"
    done = cli(
        "preview", "-C", str(repo.folder / "app"), "--ref", "HEAD", "--save-plan", str(saved), status=1
    )
    assert "holds the path of the temporary folder" in done.stderr
    assert "--save-plan can't be used with --ref" in done.stderr
    assert not saved.exists()
