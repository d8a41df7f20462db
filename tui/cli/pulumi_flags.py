"""The flags of Pulumi's operations that Stackdeck hides, accepts without effect, or refuses."""

from collections.abc import Callable
from typing import Any

import click

from tui.cli.options import F, remembered_option, with_options

_NO_POLICIES = "Stackdeck runs no policies."
_RECOVER = "`stackdeck recover` resolves interrupted operations."
# Each would change the result.
_REFUSED = {
    "--policy-pack": _NO_POLICIES,
    "--policy-pack-config": _NO_POLICIES,
    "--exclude-dependents": "Give --exclude for each of them.",
    "--exclude-protected": "Give --exclude for each of them, and for what they need.",
    "--ignore-protect": "Run `stackdeck state unprotect` first.",
    "--target-replace": "Give both --target and --replace.",
    "--run-program": "A refresh or a destroy uses the providers' stored settings.",
    "--clear-pending-creates": _RECOVER,
    "--skip-pending-creates": _RECOVER,
    "--import-pending-creates": _RECOVER,
    "--import-file": "`stackdeck import` adopts one object at a time.",
    "--show-secrets": "`stackdeck stack output --show-secrets` prints the outputs.",
    "--attach-debugger": "Stackdeck starts no debugger.",
    "--disable-integrity-checking": "Repair the state with `stackdeck stack export` and `import`.",
    "--remote": "Stackdeck runs only on this machine.",
}


class OperationCommand(click.Command):
    """Accepts `--FLAG=true` and `--FLAG=false`, which click doesn't, and says why a flag of Pulumi's is refused."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, [part for each in args for part in self._spelled(each)])
        except click.NoSuchOption as error:
            if advice := _REFUSED.get(error.option_name):
                raise click.UsageError(f"{error.option_name} is not supported. {advice}", ctx) from None
            raise

    def _spelled(self, argument: str) -> list[str]:
        name, _, value = argument.lower().partition("=")
        if value in ("true", "false"):
            for each in self.params:
                if isinstance(each, click.Option) and each.is_flag and name in each.opts:
                    return [name] if value == "true" else each.secondary_opts[:1]
            if name in _REFUSED and value == "false":
                return []
        return [argument]


def without_effect(*names: str, takes_value: bool = False) -> Callable[[F], F]:
    details: dict[str, Any] = {} if takes_value else {"is_flag": True}
    return click.option(*names, hidden=True, expose_value=False, **details)


logging_flags = with_options(
    without_effect("-v", "--verbose", takes_value=True),
    *map(without_effect, ("--logtostderr", "--logflow", "--emoji")),
)
operation_flags = with_options(
    # The Automation API's clients pass these.
    *(remembered_option(name, hidden=True) for name in ("--client", "--exec-kind", "--exec-agent")),
    remembered_option("--continue-on-error", is_flag=True, hidden=True),
    # Stackdeck fetches plugins on demand.
    without_effect("--skip-plugin-pre-install"),
    # These change only what Pulumi prints.
    *map(without_effect, ("--suppress-permalink", "--show-config", "--show-reads", "--show-full-output")),
    without_effect("--show-replacement-steps"),
    logging_flags,
)
