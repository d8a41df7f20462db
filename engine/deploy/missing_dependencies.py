"""Reports the objects that a preview's resources need, and that neither exist nor are planned."""

from engine.deploy.context import Context
from engine.model.errors import StackdeckError
from engine.model.plan import Step


def report_missing_dependencies(context: Context, steps: list[Step]) -> None:
    """Warn of dependencies that the plan doesn't create; an operator may yet. A likely typo is an error."""
    if not context.log.missing_dependencies:
        return
    made = (step.record for step in steps if step.is_change and step.new and step.new.is_physical)
    supplied = {
        each for record in made for each in context.registry.provider(record.provider).supplies(record)
    }
    for record, lack in context.log.missing_dependencies:
        if lack.identity in supplied:
            continue
        if similar := next(
            (each for each in supplied if str(each).lower() == str(lack.identity).lower()), None
        ):
            spelling = similar[-1] if isinstance(similar, tuple) else similar
            error = StackdeckError(
                f"it needs {lack.description}, which doesn't exist", hint=f'Did you mean "{spelling}"?'
            )
            context.reporter.fail(error, record.urn, record.location)
        else:
            message = f"it needs {lack.description}, which doesn't exist and which this plan doesn't create"
            context.reporter.warn(message, record.urn, record.location)
