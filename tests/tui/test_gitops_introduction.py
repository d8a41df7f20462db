"""The GitOps tab where GitOps is not in use."""

from engine.gitops import cluster


async def test_without_a_cluster_the_tab_explains_itself_but_a_broken_kubeconfig_is_an_error(
    offline_shop, workbench, tmp_path, monkeypatch
):
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig := tmp_path / "new-kubeconfig"))
    async with workbench(offline_shop, size=(80, 24)) as driver:
        await driver.planned()
        await driver.press("6")
        await driver.see(
            "With GitOps", "no cluster is configured", "Then run the controller", without="error"
        )

        kubeconfig.write_text("clusters: [")
        await driver.see("error", "not connected", without="To start")


async def test_without_the_stack_resource_the_tab_says_how_to_install_it(shop, workbench, monkeypatch):
    # Other tests install the real kind on the shared server.
    monkeypatch.setattr(cluster, "KIND", "NeverInstalled")
    async with workbench(shop, size=(100, 24)) as driver:
        await driver.planned()
        await driver.press("6")
        await driver.see("With GitOps", "not set up", "controller install --crd-only", without="error")
