import json
import subprocess
import sys

import pytest

from engine.model.errors import StackdeckError
from engine.project.scaffold import create_project
from engine.project.template import templates

# Runs the program in the working folder against the SDK's mocks, and prints what it declared.
RUN_WITH_MOCKS = """
import json, runpy, pulumi

resources, exports = {}, {}

class Cluster(pulumi.runtime.Mocks):
    def new_resource(self, args):
        resources[args.typ.split(":")[-1] + " " + args.name] = args.inputs
        status = {"loadBalancer": {"ingress": [{"hostname": "lb.example"}]}}
        return args.name, args.inputs | {"metadata": {"name": args.name + "-1"}, "status": status}

    def call(self, args):
        return {}

pulumi.runtime.set_mocks(Cluster(), project="site")
pulumi.runtime.set_all_config({"site:dbPassword": "hunter2"})
pulumi.export = exports.__setitem__

@pulumi.runtime.test
def run():
    runpy.run_path("__main__.py")
    return pulumi.Output.all(**exports).apply(exports.update)

run()
print(json.dumps([resources, exports]))
"""


def run(project):
    command = [sys.executable, "-c", RUN_WITH_MOCKS]
    return json.loads(subprocess.run(command, cwd=project.root, stdout=subprocess.PIPE, check=True).stdout)


def test_a_new_project_is_named_after_its_folder(tmp_path):
    project = create_project("kubernetes-python", tmp_path / "My site!")
    assert (project.name, project.runtime, project.runtime_options) == ("My-site", "python", {})
    assert project.description == templates()["kubernetes-python"]
    assert {file.name for file in project.root.iterdir()} == {
        "Pulumi.yaml",
        "__main__.py",
        "requirements.txt",
    }


def test_a_name_and_description_are_kept_exactly(tmp_path):
    project = create_project("wordpress", tmp_path, "1.10", "Blog: #1")
    assert (project.name, project.description) == ("1.10", "Blog: #1")


@pytest.mark.parametrize("existing", ["requirements.txt", "Pulumi.yml"])
def test_one_existing_file_stops_all_writing(tmp_path, existing):
    folder = tmp_path / "site"
    folder.mkdir()
    (folder / existing).write_text("mine")
    with pytest.raises(StackdeckError, match=f"already has {existing}"):
        create_project("wordpress", folder)
    assert [(file.name, file.read_text()) for file in folder.iterdir()] == [(existing, "mine")]


@pytest.mark.parametrize(("template", "name"), [("../templates", "site"), ("wordpress", "a/b")])
def test_a_bad_template_or_name_makes_no_folder(tmp_path, template, name):
    with pytest.raises(StackdeckError):
        create_project(template, tmp_path / "site", name)
    assert not (tmp_path / "site").exists()


def test_the_nginx_template_declares_one_replica_behind_a_service(tmp_path):
    resources, exports = run(create_project("kubernetes-python", tmp_path / "site"))
    assert resources["Deployment nginx"]["spec"]["replicas"] == 1
    assert resources["Service nginx"]["spec"]["type"] == "ClusterIP"
    assert exports["deployment"] == "nginx-1"


def test_the_wordpress_template_declares_six_resources_and_its_address(tmp_path):
    project = create_project("wordpress", tmp_path / "site")
    resources, exports = run(project)
    assert sorted(resources) == [
        "Deployment wordpress",
        "PersistentVolumeClaim wordpress-files",
        "Secret mariadb-password",
        "Service mariadb",
        "Service wordpress",
        "StatefulSet mariadb",
    ]
    assert resources["Service mariadb"]["spec"]["clusterIP"] == "None"
    container = resources["Deployment wordpress"]["spec"]["template"]["spec"]["containers"][0]
    assert container["env"][2]["valueFrom"]["secretKeyRef"]["name"] == "mariadb-password-1"
    assert exports == {
        "url": "http://lb.example",
        "database_host": "mariadb-1",
        "database_password": "hunter2",
    }
    assert (project.root / "__main__.py").read_text().count("replicas=1") == 1
