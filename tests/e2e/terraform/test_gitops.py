"""Terraform's providers under the controller: a plan with unknown and secret values keeps its id between runs."""

from tests.support.gitops import condition


def test_a_plan_is_approved_by_its_id_repaired_and_destroyed(site, tmp_path):
    file = tmp_path / "password.txt"
    site.repository.commit(
        f"""
        key = pulumi.CustomResource("terraform:random:random_password", "key", {{"length": 20, "result": None}})
        inputs = {{"filename": {str(file)!r}, "content": key.result}}
        pulumi.CustomResource("terraform:local:local_sensitive_file", "file", inputs)
        pulumi.export("key", key.result)
        """
    )
    site.start()
    site.add(writeOutputsToSecret={"name": "out"}, destroyResourcesOnDeletion=True)
    site.change(approvePlan=site.until("PlanPending")["plan"]["pending"])
    site.until("Applied")
    password = site.secret_data("out")["key"]
    assert (file.read_text(), len(password)) == (password, 20)
    site.run_again("UpToDate")

    file.unlink()
    status = site.run_again("PlanPending")
    assert '"file"' in condition(status)["message"]
    site.change(approvePlan=status["plan"]["pending"])
    site.until("Applied")
    assert file.read_text() == password

    site.change(path="gone")
    site.remove()
    assert not file.exists()
