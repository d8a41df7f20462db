import pytest

from engine.model.diagnostic import Location
from engine.model.errors import NoProjectError, StackdeckError
from engine.project.project import check_stack_name, load_project


def test_a_project_is_found_from_a_folder_below_it(shop):
    root = shop().root
    (root / "a/b").mkdir(parents=True)
    project = load_project(root / "a/b")
    assert (project.name, project.root, project.main, project.runtime) == ("shop", root, root, "python")
    assert (project.backend_url, project.always_refresh, project.runtime_options) == ("", False, {})


def test_without_a_project_the_error_says_how_to_start_one(tmp_path):
    with pytest.raises(NoProjectError) as raised:
        load_project(tmp_path)
    assert "stackdeck new kubernetes-python" in raised.value.diagnostic.hint


def test_a_mistyped_folder_does_not_select_the_project_above(shop):
    with pytest.raises(NoProjectError, match="no folder"):
        load_project(shop().root / "typo")


def test_a_project_saved_on_windows_is_read_in_full(tmp_path):
    text = (
        "\ufeff# Ours\nname: shop\ndescription: Café\nmain: src/app.py\nauthor: me\nstackConfigDir: stacks\n"
        "runtime:\n  name: python\n  options: {virtualenv: venv}\n"
        "backend: {url: s3://bucket}\noptions: {refresh: always}\n"
    )
    (tmp_path / "Pulumi.yml").write_bytes(text.replace("\n", "\r\n").encode())
    project = load_project(tmp_path)
    assert (project.description, project.main) == ("Café", tmp_path / "src/app.py")
    assert project.runtime_options == {"virtualenv": "venv"}
    assert (project.backend_url, project.always_refresh) == ("s3://bucket", True)
    assert project.stack_file("dev") == tmp_path / "stacks/Pulumi.dev.yml"


def test_stack_files_are_found_under_either_extension(shop):
    project = shop("")
    for name in ("Pulumi.eu.prod.yml", "Pulumi.dev.yml", "Pulumi.old.yaml.bak", "Pulumi.dev copy.yaml"):
        (project.root / name).touch()
    assert project.configured_stacks() == ["dev", "eu.prod"]
    assert project.stack_file("eu.prod").name == "Pulumi.eu.prod.yml"
    assert project.stack_file("dev").name == "Pulumi.dev.yaml"


def test_config_as_text_is_the_folder_of_the_stack_files(shop):
    project = shop(project="config: stacks\n")
    assert project.stack_file("dev") == project.root / "stacks/Pulumi.dev.yaml"


@pytest.mark.parametrize(
    "name", ["", ".", "..", "../x", "a/..", "a/b/c", "a\\b", "a b", "dev\n", "é", "x" * 101]
)
def test_a_stack_name_cannot_leave_its_folder(shop, name):
    with pytest.raises(StackdeckError, match="stack's name"):
        check_stack_name(name)
    with pytest.raises(StackdeckError, match="stack's name"):
        shop().stack_file(name)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", None, "no `name`"),
        ("name: ../up\nruntime: python", 1, "project's name"),
        ("name: shop", 1, "no `runtime`"),
        ("name: shop\nruntime: [python]", 2, "`runtime` must be text"),
        ("name: shop\nruntime:\n  name: python\n  virtualenv: venv", 4, "unknown key `virtualenv`"),
    ],
)
def test_a_project_needs_a_name_and_a_runtime(tmp_path, text, line, words):
    (tmp_path / "Pulumi.yaml").write_text(text)
    with pytest.raises(StackdeckError, match=words) as raised:
        load_project(tmp_path)
    assert raised.value.diagnostic.location == Location("Pulumi.yaml", line)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("backend: s3://bucket", "`backend` must be a map"),
        ("options: {refresh: never}", "only be `always`"),
        ("plugins: {analyzers: [{name: a, path: b}]}", "`plugins.analyzers` is not supported"),
        ("packages: {kubernetes: ./provider}", "a local plugin for kubernetes"),
        ("plugins: {providers: [{name: a}]}", "needs a `name` and a `path`"),
        ("config: {version: 1.5}", "must be text"),
        ("config: {tags: {team: web}}", "may have only"),
        ("config: {a: {default: 1, value: 2}}", "both"),
        ("config: {a: {type: integer, default: many}}", "not of type integer"),
        ("config: {a: {type: array}}", "type of its items"),
        ("config: {a: {type: float}}", "not a config type"),
        ("config: {aws:region: {default: x}}", "not this project's own key"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(shop, line, words):
    with pytest.raises(StackdeckError, match=words) as raised:
        shop(project=line)
    assert raised.value.diagnostic.location == Location("Pulumi.yaml", 3)
    assert raised.value.diagnostic.hint


def test_a_json_project_is_refused_and_not_passed_over(shop):
    root = shop().root
    (root / "Pulumi.json").write_text("{}")
    with pytest.raises(StackdeckError, match="JSON is not supported"):
        load_project(root)
