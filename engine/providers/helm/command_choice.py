"""Chooses the helm commands that bring a release from what is installed to what is declared."""

from dataclasses import dataclass

from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.providers.helm.charts import Chart
from engine.providers.helm.installed import InstalledRelease
from engine.providers.helm.records import is_the_same, mark_of
from engine.providers.helm.spec import Spec
from engine.providers.kubernetes.manifest import field
from engine.providers.kubernetes.release_objects import MARK, UPGRADED_FROM

_REFRESH = "Run `stackdeck refresh`, or add --refresh."


@dataclass(frozen=True, slots=True)
class HelmCommand:
    """The helm command that brings a release to its declared state."""

    arguments: list[str]
    live: InstalledRelease | None = None
    cleanup_arguments: tuple[str, ...] = ()
    """A command that must run first, for a release that an interrupted helm has left pending."""
    note: str = ""


def choose_command(
    new: Record, old: Record | None, chart: Chart, live: InstalledRelease | None
) -> HelmCommand:
    """Choose between an install and an upgrade. Raise if helm must not run."""
    spec, mark = Spec(new.inputs), mark_of(old or new)
    install = ["install", spec.name, chart.path, *spec.flags(upgrade=False)]
    if mark:
        install.append(f"--labels={MARK}={mark}")
    if old is None:
        if live and not (spec["replace"] and live.state == "failed"):
            hint = f'Choose another name, or adopt it with the option import_="{spec.id}".'
            raise StackdeckError(f"the release {spec.id} already exists", hint=hint)
        # Without it, helm refuses the name of a release that was uninstalled with --keep-history.
        return HelmCommand(install if spec["replace"] else [*install, "--replace"], live)
    if live is None or not is_the_same(old, live):
        raise StackdeckError(f"{spec.id} was uninstalled, or reinstalled by someone else", hint=_REFRESH)
    recorded = field(old.outputs, "status") or {}
    if live.is_pending and recorded != live.status:
        raise StackdeckError(
            f"helm is working on {spec.id}, or was interrupted: revision {live.revision} is {live.state}",
            hint="Wait for it to end. If no helm is running, refresh: the plan then offers to roll it back.",
        )
    good, stuck = live.last_good_revision, f"revision {live.revision} is stuck in {live.state}"
    upgrade = ["upgrade", spec.name, chart.path, *spec.flags(upgrade=True)]
    if spec["atomic"]:
        upgrade.append(f"--labels={UPGRADED_FROM}={int(recorded.get('revision', 0))}")
    if live.is_pending and good:
        cleanup_arguments = "rollback", spec.name, str(good), "--no-hooks"
        return HelmCommand(
            upgrade, live, cleanup_arguments, f"{stuck}: it is first rolled back to revision {good}"
        )
    if live.is_pending:
        return HelmCommand(
            install, live, ("uninstall", spec.name, "--no-hooks"), f"{stuck}: it is first uninstalled"
        )
    # An upgrade would skip the install hooks, one of which may be what failed.
    return HelmCommand(upgrade if good else [*install, "--replace"], live)
