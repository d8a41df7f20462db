"""The main job from the command line, on the cluster that KUBECONFIG names."""

import re

from tests.support.projects import Shop


def test_a_new_project_goes_from_template_to_cluster_and_back(shop, cluster, tmp_path):
    shop.run("new", "kubernetes-python", "--dir", str(tmp_path / "site"), "--yes")
    site = Shop(tmp_path / "site", shop.namespace)
    deployments = site.path("deployments", group="apps/v1")

    assert site.json("preview")["changeSummary"] == {"create": 3}
    assert cluster.items(deployments) == []
    assert "needs confirmation" in site.run("up", status=1).stderr

    assert "3 created" in site.run("up", "--yes", "-m", "first").stdout
    [nginx] = cluster.items(deployments)
    assert re.fullmatch(r"nginx-[0-9a-f]{8}", nginx["metadata"]["name"])
    assert nginx["status"]["readyReplicas"] == 1
    assert nginx["metadata"]["name"] in site.json("stack", "output").values()
    assert "no changes · 3 unchanged" in site.run("preview", "--expect-no-changes").stdout

    site.run("config", "set", "replicas", "2")
    assert site.run("config", "get", "replicas").stdout == "2\n"
    shown = site.run("preview", "--diff", "--expect-no-changes", status=1).stdout
    assert "replicas 1 → 2" in shown
    assert "1 to update" in shown
    site.run("up", "--yes")
    [scaled] = cluster.items(deployments)
    assert scaled["metadata"]["uid"] == nginx["metadata"]["uid"]
    assert scaled["status"]["readyReplicas"] == 2

    assert "still has 2 resources" in site.run("stack", "rm", "--yes", status=1).stderr
    site.run("destroy", "--yes")
    assert cluster.items(deployments) == []
    history = site.json("history")
    assert [(each["version"], each["kind"], each["resourceChanges"]) for each in history] == [
        (3, "destroy", {"delete": 3}),
        (2, "update", {"update": 1, "same": 2}),
        (1, "update", {"create": 3}),
    ]
    assert history[2]["message"] == "first"
    site.run("stack", "rm", "--yes")
    assert site.json("stack", "ls") == []
