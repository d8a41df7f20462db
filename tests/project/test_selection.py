import hashlib
import json
from pathlib import Path

from engine.project.project import load_project
from engine.project.selection import select_stack, selected_stack
from engine.support.home import pulumi_home


def select_with_pulumi(project, content):
    file = pulumi_home() / f"workspaces/shop-{hashlib.sha1(bytes(project.file)).hexdigest()}-workspace.json"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps(content))
    return file


def test_a_selection_belongs_to_one_checkout_and_one_backend(shop, tmp_path):
    project = shop()
    (tmp_path / "Pulumi.yaml").write_bytes(project.file.read_bytes())
    select_stack(project, "s3://one", "dev")
    assert selected_stack(project, "s3://one") == "dev"
    assert selected_stack(project, "s3://two") is None
    assert selected_stack(load_project(tmp_path), "s3://one") is None


def test_pulumis_selection_is_used_however_the_folder_is_spelled(shop):
    project = shop()
    select_with_pulumi(project, {"stacks": {"file://~": "organization/shop/dev"}})
    assert selected_stack(project, f"file://{Path.home()}/") == "dev"
    assert selected_stack(project, "s3://other") is None


def test_our_selection_hides_pulumis_and_leaves_its_file_alone(shop):
    project = shop()
    file = select_with_pulumi(project, {"stack": "old"})
    assert selected_stack(project, "s3://one") == "old"
    select_stack(project, "s3://one", "dev")
    assert selected_stack(project, "s3://one") == "dev"
    select_stack(project, "s3://one", None)
    assert selected_stack(project, "s3://one") is None
    assert json.loads(file.read_text()) == {"stack": "old"}
