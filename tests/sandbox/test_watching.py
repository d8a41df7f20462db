import socket
import threading
from urllib.parse import urlsplit

from engine.sandbox import credentials
from engine.sandbox.api import SandboxClient
from engine.sandbox.layout import SandboxLayout
from engine.sandbox.node.watching import WatchedKind, Watcher
from tests.support.cluster import wait_for


class CuttableApi(SandboxClient):
    """Keeps its connections, so that a test can cut them, and makes no new one while `up` is clear."""

    def __init__(self, sandbox):
        layout = SandboxLayout(sandbox.kubeconfig.parent)
        port = urlsplit(sandbox.status().server).port
        super().__init__(port, layout.ca, credentials.token_of(layout, credentials.NODE))
        self.up = threading.Event()
        self.up.set()
        self.connections = []

    def _ask(self, connection, *request):
        self.up.wait()
        response = super()._ask(connection, *request)
        self.connections.append(connection)
        return response

    def cut(self):
        for connection in self.connections:
            if connection.sock:
                connection.sock.shutdown(socket.SHUT_RDWR)
        self.connections.clear()


def test_what_happens_while_a_watch_is_down_is_reported_afterwards(sandbox, cluster):
    namespace = cluster.namespace()
    secrets = f"/api/v1/namespaces/{namespace}/secrets"
    api, stop, seen = CuttableApi(sandbox), threading.Event(), {}

    def report(key, item):
        seen[key.name] = item is not None

    watcher = Watcher(
        api, WatchedKind(f"/api/v1/namespaces/{namespace}", "secrets", metadata_only=True), report
    )
    thread = threading.Thread(target=watcher.run, args=[stop], daemon=True)
    thread.start()
    wait_for(lambda: len(api.connections) == 2, "the list and the watch")
    cluster.create(secrets, {"metadata": {"name": "before"}})
    wait_for(lambda: seen == {"before": True}, "the first secret")

    api.up.clear()
    api.cut()
    cluster.delete(f"{secrets}/before")
    cluster.create(secrets, {"metadata": {"name": "meanwhile"}})
    api.up.set()
    wait_for(lambda: seen == {"before": False, "meanwhile": True}, "the missed changes")

    cluster.create(secrets, {"metadata": {"name": "after"}})
    wait_for(lambda: seen.get("after"), "the watch to resume")
    stop.set()
    api.cut()
    thread.join(10)
    assert not thread.is_alive()
