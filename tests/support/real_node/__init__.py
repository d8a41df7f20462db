"""A Kubernetes cluster whose one node has a real kubelet, containerd, runc, scheduler and kube-proxy.

It lives in namespaces of its own, with no route to any other network, for as long as one command runs inside them:

    .venv/bin/python -m tests.support.real_node -- .venv/bin/pytest tests/node/test_rollouts.py
    .venv/bin/python -m tests.support.real_node -- bash    # KUBECONFIG is set; kubectl and stackdeck are on PATH

That needs root, and installs what it lacks into .tools. Several can run at once. Inside, the programs' logs are in
/var/log/node. Outside, the tests that need the node are skipped.

A test in tests/node runs on the real node, and its fixtures `cluster` and `shop` refer to that. With the mark
`both_nodes` it also runs on the sandbox, and the fixture `node` is "real" or "simulated". All tests share the node, so
keep to `shop.namespace`.

    from tests.support.real_node.images import BUSYBOX

    async def test_a_pod_runs(shop, cluster):
        shop.write(f'''
            container = {{"name": "web", "image": "{BUSYBOX}", "command": ["httpd", "-f", "-p", "8080"]}}
            k8s.core.v1.Pod("web", spec={{"containers": [container], "termination_grace_period_seconds": 0}})
        ''')
        await shop.up()

Only the images in `images.py` exist. Services have working cluster IPs, but there is no DNS, load balancer or volume
provisioner. A container can't have a memory limit.
"""
