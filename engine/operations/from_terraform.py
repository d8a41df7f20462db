"""An import of all that a Terraform state holds, together with the program and the config that declare it.

Nothing is written until every object has been converted. Then come the config, the program and the records, in that
order, so the state never has a resource that the program lacks. Importing again finishes what was cut short.
"""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from engine.deploy.deployment import Deployment
from engine.deploy.executor import Skipped
from engine.deploy.object_index import already_held
from engine.deploy.session import StackSession
from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import StackdeckError, StackWideError
from engine.model.goal import Goal, Outcome, RegisterResult
from engine.model.plan import Op, Step, TerraformImport
from engine.model.plugin import TERRAFORM
from engine.model.record import ProviderRef, Record
from engine.model.urn import PROVIDER_PREFIX, STACK_TYPE, Urn
from engine.model.values import Props, Secret, reveal
from engine.project.config import set_config
from engine.project.placing import Placement, place, python_entry
from engine.providers.terraform.tfstate.addresses import Module, dotted
from engine.providers.terraform.tfstate.configurations import Configuration, configurations
from engine.providers.terraform.tfstate.file import Instance, StateFile, locked_versions, read_state
from engine.providers.terraform.tfstate.layout import MODULE_TYPE, ProgramLayout, as_exported, lay_out
from engine.providers.terraform.tfstate.order import dependency_order
from engine.providers.terraform.tfstate.program import write_program
from engine.providers.terraform.tfstate.secrecy import SecretMarker
from engine.secrets.provider import Vault
from engine.state.checkpoint import timestamp
from engine.support.sources import digest
from engine.support.tasks import uninterrupted

if TYPE_CHECKING:
    from engine.providers.terraform.provider import TerraformProvider

T = TypeVar("T")

_MODULE = "from_terraform"
_LOCK_FILE = ".terraform.lock.hcl"
_MAX_CONCURRENT = 16


class TerraformImporter:
    def __init__(self, session: StackSession, deployment: Deployment, spec: TerraformImport) -> None:
        self._session = session
        self._deployment = deployment
        self._spec = spec
        self._context = context = deployment.context
        self._inputs = context.inputs
        self._reporter = context.reporter
        self._sources = deployment.calls.sources
        self._chosen: dict[Instance, Configuration] = {}
        self._providers: dict[str, TerraformProvider] = {}
        self._settings: dict[str, str] = {}
        """What the stack's config lacks, by path."""

    async def run(self) -> None:
        project = self._inputs.project
        entry = python_entry(project, "an import from Terraform")
        state = await asyncio.to_thread(self._read)
        self._reporter.redactor.learn([Secret(list(state.sensitive)), state.outputs])
        order = dependency_order(state.instances)
        await self._choose_providers(state)
        records, secrecy = await self._build_records(state)
        exports = self._exports(secrecy.marked(state.outputs))
        layout = lay_out(order, records, self._chosen, exports)
        own = {
            key.removeprefix(f"{project.name}:"): value
            for key, value in self._inputs.config.values.items()
            if key.startswith(f"{project.name}:")
        }
        program = write_program(layout, own)
        placement = await asyncio.to_thread(self._place, entry, program.text)
        secrets = {key: value for key, value in program.secrets.items() if key not in own}
        if self._context.executor.preview:
            self._announce(state, placement, secrets)
        else:
            await uninterrupted(asyncio.to_thread(self._write, placement, secrets))
        await self._record(layout, exports)

    # Reading

    def _read(self) -> StateFile:
        file = Path(self._spec.file)
        try:
            if not file.is_file():
                raise StackdeckError(f"{file} is not a file", hint="It is read twice, so it can't be a pipe.")
            data = file.read_bytes()
        except OSError as error:
            raise StackdeckError(f"{file.name} can't be read: {error.strerror}") from None
        self._sources[str(file)] = hashlib.sha256(data).hexdigest()
        return read_state(data, file.name)

    def _lock_file(self) -> str:
        """Read Terraform's lock file. For the state of a Terraform workspace, it is three folders up."""
        folder = Path(self._spec.file).parent
        file = (folder.parents[1] if folder.parent.name == "terraform.tfstate.d" else folder) / _LOCK_FILE
        self._sources[str(file)] = digest(str(file))
        return file.read_text(errors="replace") if self._sources[str(file)] else ""

    async def _choose_providers(self, state: StateFile) -> None:
        in_use = {
            record.inputs["name"]: record.inputs
            for record in self._inputs.snapshot.records
            if record.urn.is_default_provider
            and record.urn.package == TERRAFORM
            and not record.pending_delete
        }
        locked = locked_versions(await asyncio.to_thread(self._lock_file))
        addresses = (each.provider for each in state.instances)
        found = configurations(addresses, self._inputs.config.values, in_use, locked)
        for address, chosen in found.items():
            with self._deployment.calls.about(None, None):
                found[address] = await self._open_provider(chosen, is_new=chosen.package not in in_use)
        self._chosen = {each: found[each.provider] for each in state.instances}

    async def _open_provider(self, chosen: Configuration, *, is_new: bool) -> Configuration:
        """Start a provider. Return its configuration with the version that was found, which the config then pins."""
        if chosen.is_default and not self._inputs.allows_default_provider(TERRAFORM):
            raise StackdeckError(
                "the stack's config disables the default providers of Terraform, which the state uses",
                hint="Take terraform out of pulumi:disable-default-providers.",
            )
        pool = self._session.providers
        inputs = await pool.get(TERRAFORM, chosen.inputs).check_settings(Urn(""), chosen.inputs, None)
        provider = self._providers[chosen.name] = cast("TerraformProvider", pool.get(TERRAFORM, inputs))
        takes_settings = (await provider.client.schemas()).provider.fields
        if takes_settings and chosen.given is None and not chosen.is_default:
            raise StackdeckError(
                f"the state uses the provider {chosen.name}, but a state doesn't hold a provider's settings",
                hint=f"Copy each setting of its `provider` block with `{chosen.how_to_set}`. If it has none, "
                f"run `stackdeck config set --path terraform:{chosen.key}.source {inputs['source']}`.",
            )
        if takes_settings and is_new and not inputs.get("config"):
            self._note(
                f"the provider {chosen.key} is configured only by its environment",
                f"A state holds no settings. If it had a `provider` block, copy each with `{chosen.how_to_set}`.",
            )
        if is_new or not chosen.is_default:
            self._pin(chosen, inputs)
        return replace(chosen, inputs=inputs)

    def _pin(self, chosen: Configuration, inputs: Props) -> None:
        key, given = f"{TERRAFORM}:{chosen.key}", chosen.given or {}
        lacking = {
            name: inputs[name] for name in ("source", "version") if name in inputs and name not in given
        }
        if not self._inputs.settings.is_inherited(key):
            self._settings |= {f"{key}.{name}": value for name, value in lacking.items()}
        elif lacking:
            raise StackdeckError(
                f"{key} doesn't say which provider it is for",
                hint=f"Add {' and '.join(f'`{name}: {value}`' for name, value in lacking.items())} to it.",
                location=self._inputs.settings.locations[key],
            )

    async def _build_records(self, state: StateFile) -> tuple[dict[Instance, Record], SecretMarker]:
        # This import needs the `terraform` extra. If that is missing, starting the providers has already failed.
        from engine.providers.terraform.tfstate.survey import imported_record, upgrade_instance

        found = await self._for_each(
            lambda each: upgrade_instance(each, self._providers[self._chosen[each].name])
        )
        secrecy = SecretMarker([*state.sensitive, *(each.sensitive for each in found.values())])

        urns = set(map(self._urn, self._chosen))
        others = [
            each for each in self._inputs.snapshot.records if each.urn not in urns and not each.external
        ]

        async def adopt(instance: Instance) -> Record:
            record = await imported_record(found[instance], self._urn(instance), secrecy)
            self._reporter.redactor.learn([record.inputs, record.outputs])
            self._require_free(record, found[instance].provider, others)
            return record

        return await self._for_each(adopt), secrecy

    async def _for_each(self, work: Callable[[Instance], Awaitable[T]]) -> dict[Instance, T]:
        """Run `work` for each instance. Report every failure, and then end the import if there was one."""
        results, turns = {}, asyncio.Semaphore(_MAX_CONCURRENT)

        async def do(instance: Instance) -> None:
            urn = self._urn(instance)
            try:
                async with turns:
                    with self._deployment.calls.about(urn, None):
                        results[instance] = await work(instance)
            except StackWideError as error:
                hint = f"A state holds no provider settings. Set each with `{self._chosen[instance].how_to_set}`."
                self._reporter.fail(StackWideError(error.diagnostic.message, hint=hint), urn)
            except Exception as error:
                self._reporter.fail(error, urn)

        await asyncio.gather(*map(do, self._chosen))
        if self._reporter.failed:
            raise Skipped("a resource can't be imported")
        return {each: results[each] for each in self._chosen}

    def _urn(self, instance: Instance) -> Urn:
        type_ = f"{TERRAFORM}:{self._chosen[instance].package}:{instance.declared.type}"
        qualified = "$".join([MODULE_TYPE] * len(instance.declared.module) + [type_])
        return Urn.of(self._inputs.stack, self._inputs.project.name, qualified, instance.name)

    def _require_free(self, record: Record, provider: "TerraformProvider", others: list[Record]) -> None:
        """Raise unless the name and the object are new to the stack, or come from an earlier run of this import."""
        old = self._inputs.snapshot.find(record.urn)
        if old and reveal(old.outputs) != reveal(record.outputs):
            raise StackdeckError(
                "the stack has a resource of this name already, which differs from Terraform's",
                hint="If it is another object, rename it with `stackdeck state rename`, or use another stack.",
            )
        for other in (each for each in others if each.id == record.id):
            if self._context.registry.object_key(other) == (TERRAFORM, provider.identity(record)):
                raise already_held(record, other)

    def _exports(self, outputs: Props) -> Props:
        exports, present = {}, self._inputs.snapshot.outputs
        for name, whole in outputs.items():
            value = as_exported(whole)
            if name.startswith("_"):
                self._note(f"the output {name} is left out: Python exports no name that starts with _")
            elif present.get(name, value) != value:
                self._note(f"the output {name} is left out: the stack has one of that name")
            else:
                exports[name] = value
                if value != whole:
                    self._note(f"the output {name} loses keys that start with _, or digits of a large number")
        return exports

    def _place(self, entry: Path, code: str) -> Placement:
        out = self._spec.out
        self._sources[str(entry)] = digest(str(entry))
        placement = place(entry, code, out.removesuffix(".py") or _MODULE, may_be_entry=not out)
        urns = set(map(self._urn, self._chosen))
        old = next((each for each in self._inputs.snapshot.records if each.urn in urns), None)
        # The program is written before the records, so it already declares them, though it was edited since.
        if old and placement.addition:
            raise StackdeckError(
                f"{old.urn.label} has been imported already, and a second program would declare it twice",
                hint=f"To generate the program again, move or rename {entry.name}.",
            )
        return placement

    # Reporting

    def _note(self, message: str, hint: str = "", urn: Urn | None = None) -> None:
        if self._context.executor.preview:
            self._reporter.warn(message, urn, None, hint)

    def _announce(self, state: StateFile, placement: Placement, secrets: dict[str, Secret]) -> None:
        for each in state.built_in:
            self._note(
                f"{each.address} is left out: it is part of Terraform itself, and stands for no object"
            )
        for each in state.instances:
            if each.deposed:
                message = "Terraform had replaced it and not yet deleted it, so the first update deletes it"
                self._note(message, urn=self._urn(each))
            elif each.tainted:
                hint = "To keep it, run `terraform untaint` before the import."
                self._note("it is tainted, so the first update replaces it", hint, self._urn(each))
        project = self._inputs.project
        lines = [f"The import writes the program to {project.label(placement.file)}."]
        if placement.addition:
            lines.append(
                f"It adds `import {placement.file.stem}` at the end of {project.label(placement.entry)}."
            )
        keys = list(dict.fromkeys(path.rpartition(".")[0] for path in self._settings))
        if secrets:
            keys.append("1 secret" if len(secrets) == 1 else f"{len(secrets)} secrets")
        if keys:
            lines.append(f"It adds to {project.label(self._inputs.settings.file)}: {', '.join(keys)}.")
        for line in lines:
            self._reporter.report(Diagnostic(Severity.INFO, line))

    # Writing

    def _write(self, placement: Placement, secrets: dict[str, Secret]) -> None:
        inputs, session = self._inputs, self._session
        provider = inputs.settings.secrets_provider or (None if session.sandboxed else inputs.vault.provider)
        vault = Vault(session.config_keys, provider)
        # Secrets come first, since they fail without a passphrase.
        for key, secret in secrets.items():
            set_config(inputs.project, inputs.stack, key, secret.value, vault=vault)
        for key, value in self._settings.items():
            set_config(inputs.project, inputs.stack, key, value, path=True)
        try:
            placement.write()
        except OSError as error:
            raise StackdeckError(
                f"{error.filename} can't be written: {error.strerror}",
                hint="No resource was imported. Fix that, and import again.",
            ) from None

    async def _record(self, layout: ProgramLayout, exports: Props) -> None:
        inputs, context = self._inputs, self._context
        root = await self._register(Goal(STACK_TYPE, f"{inputs.project.name}-{inputs.stack}", custom=False))
        providers: dict[str, ProviderRef] = {}
        for chosen in {each.name: each for each in self._chosen.values()}.values():
            parent = None if chosen.is_default else root.urn
            goal = Goal(PROVIDER_PREFIX + TERRAFORM, chosen.name, inputs=chosen.inputs, parent=parent)
            answer = await self._register(goal)
            providers[chosen.name] = ProviderRef(answer.urn, answer.id)
        parents: dict[Module, Urn] = {(): root.urn}
        for module in layout.modules:
            goal = Goal(MODULE_TYPE, dotted(module), custom=False, parent=parents[module[:-1]])
            parents[module] = (await self._register(goal)).urn

        steps, now = [], timestamp()
        present = {each.urn for each in inputs.snapshot.records if not each.pending_delete}
        for resource in (each for each in layout.resources if each.record.urn not in present):
            parent, provider = parents[resource.instance.declared.module], providers[resource.provider.name]
            record = replace(resource.record, parent=parent, provider=provider, created=now, modified=now)
            steps.append(Step(Op.IMPORT, record.urn, record, record, record.inputs))
            await context.executor.authorise(steps[-1])
        for step in steps:
            context.executor.keep(step.record, None)
            context.log.ended(step)
        index, record = next(
            pair for pair in context.working_state.records.items() if pair[1].urn == root.urn
        )
        context.executor.keep(replace(record, outputs=record.outputs | exports), index)

    async def _register(self, goal: Goal) -> RegisterResult:
        answer = await self._deployment.register(goal)
        if answer.outcome is not Outcome.DONE:
            raise Skipped(f"{answer.urn.label} failed")
        return answer
