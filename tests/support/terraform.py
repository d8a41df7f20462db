"""Real Terraform providers and OpenTofu from conda-forge, installed once under .tools/, and AWS on loopback.

Usage: python -m tests.support.terraform [--all]. Without the flag, only the small providers.
"""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from engine.support.tools import CondaPackage, install_package
from tests.support.peer import FOLDER
from tests.support.serving import running

TOFU = CondaPackage("opentofu", "1.11.5")
SMALL = {"random": "3.9.0", "local": "2.9.0", "tls": "4.3.0", "helm": "3.1.2"}
LARGE = {"aws": "6.46.0", "azurerm": "4.74.0", "google": "7.33.0", "kubernetes": "3.1.0"}


def _package(name: str) -> CondaPackage:
    return CondaPackage(f"terraform-provider-{name}", (SMALL | LARGE)[name])


def _prefix(package: CondaPackage) -> Path:
    prefix = FOLDER / f"{package.name}-{package.version}"
    assert (prefix / ".complete").exists(), f"{FOLDER} lacks {package}. Run: python -m {__name__} --all"
    return prefix


def tofu() -> Path:
    return _prefix(TOFU) / "bin/tofu"


def program_of(name: str) -> Path:
    [found] = _prefix(_package(name)).glob(f"plugins/*/*/{name}/*/*/terraform-provider-*")
    return found


def offer(*names: str) -> Path:
    """Puts these providers into Terraform's mirror folder in the present home, and gives that folder."""
    mirror = Path.home() / ".terraform.d/plugins"
    for versions in (program_of(name).parents[2] for name in names):
        link = mirror / versions.relative_to(versions.parents[2])
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(versions)
    return mirror


@contextmanager
def moto() -> Iterator[dict[str, str]]:
    """An empty AWS. Gives the environment that leads there and nowhere else."""
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    application, turn = DomainDispatcherApplication(create_backend_app), threading.Lock()

    def one_at_a_time(*request):
        """Moto's EC2 is not safe for threads."""
        with turn:
            return application(*request)

    with running(make_server("127.0.0.1", 0, one_at_a_time, threaded=True)) as server:
        build_opener(ProxyHandler({})).open(Request(f"{server.url}/moto-api/reset", method="POST")).close()
        yield {
            "AWS_ENDPOINT_URL": server.url,
            "AWS_ACCESS_KEY_ID": "fake",
            "AWS_SECRET_ACCESS_KEY": "fake",
            "AWS_EC2_METADATA_DISABLED": "true",
            "CHECKPOINT_DISABLE": "1",
            **nowhere_else(),
        }
        server.server_close()


def nowhere_else() -> dict[str, str]:
    """A request to any host but this one goes to a closed port."""
    proxies = dict.fromkeys(["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"], "http://127.0.0.1:1")
    return proxies | dict.fromkeys(["no_proxy", "NO_PROXY"], "127.0.0.1")


if __name__ == "__main__":
    for each in TOFU, *map(_package, SMALL | LARGE if "--all" in sys.argv else SMALL):
        install_package(each, FOLDER, lambda label, _, total: total or print(label, file=sys.stderr))
