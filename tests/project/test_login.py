import json

import pytest

from engine.model.errors import StackdeckError
from engine.project.login import backend_url, login, logout
from engine.support.home import pulumi_home


def log_in_with_pulumi(content):
    pulumi_home().mkdir(exist_ok=True)
    (pulumi_home() / "credentials.json").write_text(content)


def test_each_source_of_the_backend_overrides_the_one_before(shop, monkeypatch):
    assert backend_url(None) == "file://~"
    log_in_with_pulumi(json.dumps({"current": "s3://pulumi"}))
    assert backend_url(shop()) == "s3://pulumi"
    login("s3://ours")
    assert backend_url(shop()) == "s3://ours"
    project = shop(project="backend: {url: s3://project}")
    assert backend_url(project) == "s3://project"
    monkeypatch.setenv("PULUMI_BACKEND_URL", "s3://environment")
    assert backend_url(project) == "s3://environment"


def test_logout_forgets_only_our_login():
    log_in_with_pulumi(json.dumps({"current": "s3://pulumi"}))
    logout()
    login("s3://ours")
    logout()
    assert backend_url(None) == "s3://pulumi"


def test_a_relative_folder_is_taken_from_where_pulumi_would_run(shop, tmp_path, monkeypatch):
    project = shop(project="backend: {url: 'file://./state?no_tmp_dir=true'}")
    monkeypatch.chdir(tmp_path)
    assert backend_url(project) == f"file://{project.root}/state?no_tmp_dir=true"
    (project.root / "src").mkdir()
    monkeypatch.chdir(project.root / "src")
    assert backend_url(project) == f"file://{project.root}/src/state?no_tmp_dir=true"


def test_a_login_to_a_relative_folder_holds_in_other_folders(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    login("file://state")
    monkeypatch.chdir(shop().root)
    assert backend_url(None) == f"file://{tmp_path}/state"


def test_a_damaged_login_is_not_taken_for_the_local_backend():
    log_in_with_pulumi('{"current": "s3:')
    with pytest.raises(StackdeckError, match=r"credentials\.json: the file is not valid JSON"):
        backend_url(None)
