import asyncio

from engine.api.stack import Controls
from engine.planning.parts import part_steps
from tests.e2e.kubernetes.helpers import step_of, write


def release(shop, arguments: str = "", before: str = "") -> None:
    write(shop, f"{before}\nweb = k8s.helm.v3.Release('web', name='web', chart='./site', {arguments})")


def inside(plan, name: str = "web") -> dict[str, str]:
    """The operation on each part, by the object's name."""
    steps = part_steps(step_of(plan, name))
    return {
        each.record.id.rpartition("/")[2]: "?" if each.is_undetermined else str(each.op) for each in steps
    }


def part(plan, name: str):
    return next(each for each in part_steps(step_of(plan, "web")) if each.record.id.endswith(name))


def warnings(plan) -> str:
    return "\n".join(each.headline for each in plan.diagnostics if each.severity == "warning")


async def failure(shop) -> str:
    """The one error of an update whose preview passes."""
    report = await shop.stack.apply(await shop.preview())
    assert not report.update.succeeded
    [error] = (each for each in report.diagnostics if each.is_error)
    return error.headline


async def up_saying_yes(shop, plan) -> list[str]:
    """Gives the steps that the update asked about."""
    asked = []

    async def ask(step):
        asked.append(f"{step.op} {step.urn.name.rpartition('/')[2]}")
        return True

    report = await shop.stack.apply(plan, controls=Controls(asyncio.Event(), ask))
    assert report.update.succeeded, [each.headline for each in report.diagnostics]
    return sorted(asked)
