"""Templates of the user's own, in a folder or in Git."""

import json
import os
import subprocess
from http.server import SimpleHTTPRequestHandler

import pytest

from engine.model.errors import StackdeckError
from engine.project.installing import install_advice
from engine.project.scaffold import TemplateSetting, create_project, load_template
from tests.support.serving import running, web_server

PROJECT = """\
# Kept.
name: ${PROJECT}
description: ${DESCRIPTION}
runtime: nodejs
template:
  description: A web site
  config:
    aws:region:
      description: Where
      default: eu-west-1
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def names(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture
def template(tmp_path):
    files = {
        "Pulumi.yaml": PROJECT,
        "package.json": '{"name": "${PROJECT}", "description": "${DESCRIPTION}"}',
        "src/${PROJECT}.ts": "// ${PROJECT}: ${OTHER}",
        "logo.bin": "\0${PROJECT}",
        "run.sh": "",
        "node_modules/big/index.js": "",
    }
    (write(tmp_path / "template", files) / "run.sh").chmod(0o755)
    return tmp_path / "template"


def test_a_folder_is_copied_with_its_placeholders_filled_and_its_template_block_gone(template, tmp_path):
    (template / "again.sh").symlink_to("run.sh")
    about = 'Shop: "the" #1 ${PROJECT}'

    project = create_project(str(template), site := tmp_path / "site", "shop", about)

    assert names(site) == {"Pulumi.yaml", "package.json", "src/shop.ts", "logo.bin", "run.sh", "again.sh"}
    assert (project.name, project.description) == ("shop", about)
    assert project.file.read_text().startswith("# Kept.\n")
    assert "template" not in project.file.read_text()
    assert json.loads((site / "package.json").read_text()) == {"name": "shop", "description": about}
    assert (site / "src/shop.ts").read_text() == "// shop: ${OTHER}"
    assert (site / "logo.bin").read_text() == "\0${PROJECT}"
    assert os.access(site / "run.sh", os.X_OK)
    assert not (site / "again.sh").is_symlink()


def test_the_template_block_gives_the_description_and_the_settings(template, tmp_path):
    loaded = load_template("template", tmp_path)

    assert loaded.settings == (TemplateSetting("aws:region", "Where", "eu-west-1", False),)
    assert create_project(loaded, tmp_path / "site").description == "A web site"


@pytest.mark.parametrize("target", ["../outside/file", "../outside", "nowhere"])
def test_a_link_that_leaves_the_template_is_refused(template, tmp_path, target):
    write(tmp_path / "outside", {"file": "mine"})
    (template / "link").symlink_to(target)

    with pytest.raises(StackdeckError, match=r"link in .* is neither a file nor a link to one"):
        create_project(str(template), tmp_path / "site")

    assert not (tmp_path / "site").exists()


def test_nothing_is_written_through_a_link_in_the_new_folder(template, tmp_path):
    (tmp_path / "outside").mkdir()
    (site := tmp_path / "site").mkdir()
    (site / "src").symlink_to("../outside")

    with pytest.raises(StackdeckError, match="already has src"):
        create_project(str(template), site)

    assert names(tmp_path / "outside") == set()


def test_a_template_that_makes_no_project_leaves_nothing(template, tmp_path):
    write(template, {"Pulumi.yaml": "name: x\n"})

    with pytest.raises(StackdeckError, match="names no `runtime`"):
        create_project(str(template), tmp_path / "deep/site")

    assert not (tmp_path / "deep").exists()


@pytest.mark.parametrize(
    ("runtime", "requirements", "advice"),
    [
        ("python", "# Ours.\npulumi>=3\npulumi_kubernetes\n", ""),
        (
            "python",
            "pulumi-aws\n",
            "python3 -m venv venv && venv/bin/python -m pip install -r requirements.txt",
        ),
        ("{name: python, options: {toolchain: uv}}", "", "uv sync"),
        ("{name: go, options: {binary: shop}}", "", ""),
        ("dotnet", "", "dotnet restore"),
        ("{name: java, options: {use-executor: mvn}}", "", "mvn compile exec:java -Dexec.skip"),
        ("{name: java, options: {use-executor: ./gradlew}}", "", "./gradlew --no-daemon assemble"),
        ("yaml", "", ""),
    ],
)
def test_what_is_installed_follows_from_the_runtime(tmp_path, runtime, requirements, advice):
    files = {"Pulumi.yaml": f"name: x\nruntime: {runtime}\n", "requirements.txt": requirements}

    assert install_advice(create_project(str(write(tmp_path / "it", files)), tmp_path / "site")) == advice


@pytest.fixture
def repository(tmp_path):
    """Gives its folder, and the hash of its first commit."""
    folder = tmp_path / "served/team/templates"

    def git(*arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()

    def commit(word):
        write(
            folder,
            {"web/site/Pulumi.yaml": PROJECT, "web/site/word": word, "Pulumi.yaml": PROJECT, "word": "top"},
        )
        git("add", ".")
        git("commit", "-m", word)
        return git("rev-parse", "HEAD")

    folder.mkdir(parents=True)
    git("init", "--initial-branch=main")
    (folder / "out").symlink_to("word")
    first = commit("first")
    git("tag", "v1")
    git("checkout", "-b", "feature/new")
    commit("feature")
    git("checkout", "main")
    commit("main")
    git("update-server-info")
    return folder, first


@pytest.mark.parametrize(
    ("ending", "word"),
    [
        ("", "top"),
        ("/tree/main/web/site/", "main"),
        ("/tree/feature/new/web/site", "feature"),
        ("/-/tree/v1/web/site", "first"),
        ("/tree/COMMIT/web/site", "first"),
    ],
)
def test_a_git_url_may_name_a_revision_and_a_folder(repository, tmp_path, ending, word):
    folder, first = repository

    create_project(folder.as_uri() + ending.replace("COMMIT", first), site := tmp_path / "site")

    assert (site / "word").read_text() == word
    assert not (site / ".git").exists()


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("/tree/none/web", "can't fetch .* branch none not found"),
        ("/tree/main/none", 'has no folder "none" at main'),
        ("/tree/main/..", 'has no folder ".."'),
        ("/tree/main/web", "has no Pulumi.yaml"),
        ("-none", "can't fetch"),
    ],
)
def test_a_git_url_that_leads_to_no_template_is_explained(repository, ending, message):
    with pytest.raises(StackdeckError, match=message):
        load_template(repository[0].as_uri() + ending)


def test_a_repository_is_fetched_over_http_and_its_password_is_never_shown(repository, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path / "served")

    with running(web_server(Handler)) as server:
        url = f"http://me:swordfish@127.0.0.1:{server.server_port}/team"
        loaded = load_template(f"{url}/templates/.git/tree/feature/new/web/site")
        with pytest.raises(StackdeckError, match="not found") as raised:
            load_template(f"{url}/none")

    assert loaded.files["word"].content == b"feature"
    assert "swordfish" not in str(raised.value)
