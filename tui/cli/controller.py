"""`controller` and its subcommands."""

import asyncio
import logging
import os
import signal
import sys
from pathlib import Path
from urllib.parse import urlsplit

import click

from engine.gitops import install as manifests
from engine.model.errors import MissingExtraError, StackdeckError
from tui.cli.options import general_options, invocation, sandbox_option
from tui.cli.terminal import say
from tui.signals import run_loop
from tui.views.text import printable

_NAMESPACE = "abcdefghijklmnopqrstuvwxyz0123456789-"


def _check_namespaces(
    context: click.Context, option: click.Parameter, given: str | tuple[str, ...]
) -> object:
    for name in [given] if isinstance(given, str) else given:
        if not 0 < len(name) < 64 or name.strip(_NAMESPACE) or name.strip("-") != name:
            raise click.BadParameter(f"{name!r} is not the name of a namespace.")
    return given


def _parse_address(context: click.Context, option: click.Parameter, given: str) -> tuple[str, int]:
    host, colon, port = given.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 1 << 16):
        raise click.BadParameter("Write it as HOST:PORT, or as :PORT for every address.")
    return host.strip("[]"), int(port)


_image_option = click.option(
    "--image",
    default=manifests.default_image,
    metavar="IMAGE",
    help="The image built from Stackdeck's Dockerfile.",
)
_watch_option = click.option(
    "--watch",
    multiple=True,
    metavar="NAMESPACE",
    callback=_check_namespaces,
    help="Watch only the Stacks in this namespace. May be repeated.",
)


@click.group()
def controller() -> None:
    """GitOps: keep stacks in line with a repository, from inside a Kubernetes cluster."""


@controller.command()
@_image_option
@click.option(
    "-n", "--namespace", default="stackdeck-system", callback=_check_namespaces, help="Where to install it."
)
@_watch_option
@click.option(
    "--crd-only", is_flag=True, help="Only the Stack resource, for a controller that runs elsewhere."
)
@general_options
def install(image: str, namespace: str, watch: tuple[str, ...], crd_only: bool) -> None:
    """Print the CRD, the RBAC and the Deployment, for `kubectl apply -f -`. No cluster is contacted."""
    objects = [manifests.definition()] if crd_only else manifests.installation(namespace, image, watch)
    click.echo(manifests.as_yaml(objects), nl=False)
    if not crd_only and image == manifests.default_image():
        say(
            f"note: no registry has {image}. Build engine/gitops/Dockerfile, and name that image with --image."
        )


@controller.command()
@click.option(
    "--runner", type=click.Choice(["job", "process"]), default="job", help="How each run is executed."
)
@_image_option
@_watch_option
@click.option(
    "--max-runs", type=click.IntRange(1), help="Concurrent runs. Default: 20 Jobs, or one process per core."
)
@click.option(
    "--timeout", type=click.IntRange(1), default=3600, metavar="SECONDS", help="Time limit of a run."
)
@click.option(
    "--listen",
    default="127.0.0.1:0",
    metavar="HOST:PORT",
    callback=_parse_address,
    help="Where to serve /healthz and /metrics. Default: a free port on loopback.",
)
@sandbox_option
@general_options
def run(
    runner: str,
    image: str,
    watch: tuple[str, ...],
    max_runs: int | None,
    timeout: int,
    listen: tuple[str, int],
) -> None:
    """Watch the cluster's Stacks, and plan and apply them, until it is stopped."""
    from engine.gitops.controller.options import ControllerOptions
    from tui.cli.workbench import running_sandbox

    try:
        from engine.gitops.controller.operator import operate
    except ModuleNotFoundError as error:
        raise MissingExtraError("controller", error.name) from None
    is_local, webhook = runner == "process", _webhook()
    if invocation().sandbox and not is_local:
        raise click.UsageError("The sandbox runs no containers, so --sandbox needs --runner process.")
    if is_local:
        say(
            "warning: --runner process isolates nothing. Whoever can make a Stack, or commit to its repository, "
            "runs code here with your files and credentials."
        )
    _log_to_stderr()
    with running_sandbox() as sandbox:
        options = ControllerOptions(
            namespaces=watch,
            image=image,
            stackdeck=[sys.executable, "-P", "-m", "tui.cli"] if is_local else (),
            max_runs=max_runs or ((os.cpu_count() or 1) if is_local else 20),
            timeout=timeout,
            listen=listen,
            webhook=webhook,
            sandbox=sandbox,
        )
        run_loop(operate(options))


@controller.command()
@sandbox_option
@general_options
def stacks() -> None:
    """Open the workbench on the cluster's Stacks. It needs no project."""
    from tui.cli.workbench import open_workbench

    open_workbench(gitops=True)


@controller.command(hidden=True)
@sandbox_option
@general_options
def work() -> None:
    """Execute one run of one Stack in the working folder. The controller starts this."""
    _log_to_stderr()
    run_loop(_work())


async def _work() -> None:
    from engine.api.project import Sandbox
    from engine.api.stack import Stack
    from engine.gitops.cluster import connect
    from engine.gitops.messages import ORDER_VARIABLE, RunRequest
    from engine.gitops.run.work import StackRun
    from engine.model.plan import Plan
    from tui.cli.plan_output import show_plan
    from tui.cli.progress import UpdateProgress, show_diagnostics

    def show(stack: Stack, plan: Plan) -> None:
        for diagnostic in plan.diagnostics:
            show_diagnostics(diagnostic)
        if not plan.errors:
            show_plan(plan, stack.label, stack.backend_url, diff=False)

    def stop() -> None:
        say("stopping once the running steps have ended")
        one.stop.set()

    order, is_sandbox = RunRequest.load(os.environ.pop(ORDER_VARIABLE, "")), invocation().sandbox
    api = await connect(Sandbox().kubeconfig if is_sandbox else None)
    try:
        one = StackRun(order, api, Path.cwd(), is_sandbox, show, UpdateProgress())
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop)
        report = await one.execute()
    finally:
        api.close()
    if report.outcome.is_failure:
        raise StackdeckError(report.message)


def _webhook() -> tuple[str, str] | None:
    names = [f"{manifests.WEBHOOK_PREFIX}{part}" for part in ("URL", "SECRET")]
    url, secret = (os.environ.get(name, "").strip() for name in names)
    if not url:
        return None
    try:
        is_address = urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname
    except ValueError:
        is_address = False
    if not is_address or not secret:
        raise StackdeckError(f"{names[0]} must be an HTTP URL, and {names[1]} must hold the signing key")
    return url, secret


class _IndentingFormatter(logging.Formatter):
    """Indents a message's continuation lines, so that a repository's code can't forge a log entry."""

    def format(self, record: logging.LogRecord) -> str:
        return "\n  ".join(map(printable, super().format(record).splitlines()))


def _without_kopfs_traceback(record: logging.LogRecord) -> bool:
    if record.name.startswith("kopf."):
        record.exc_info = None
    return True


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_IndentingFormatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    if not invocation().debug:
        handler.addFilter(_without_kopfs_traceback)
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("engine.gitops").setLevel(logging.INFO)
    if invocation().debug:
        for name in "engine", "engine.gitops", "kopf":
            logging.getLogger(name).setLevel(logging.DEBUG)
