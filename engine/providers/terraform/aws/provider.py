"""The package `aws`, served by Terraform's provider. Records are kept in Pulumi's spelling."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from engine.model.errors import StackdeckError
from engine.model.paths import format_path, parse_path
from engine.model.plan import Target
from engine.model.plugin import TERRAFORM_STATE
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Props, fingerprint
from engine.planning.diff import Diff
from engine.providers.base.declaration import package_declaration
from engine.providers.base.provider import CreateResult, PreviewResult, Progress, Provider, ReadResult
from engine.providers.external import stateful_types
from engine.providers.external.same_object import settings_key
from engine.providers.terraform.aws import inputs as aws_inputs
from engine.providers.terraform.aws.spelling import Spelling, spelling_of
from engine.providers.terraform.aws.table import FUNCTIONS, PROVIDER, PROVIDER_VERSION, RESOURCES, TypeMapping
from engine.providers.terraform.manager import TerraformManager
from engine.providers.terraform.provider import TerraformProvider
from engine.providers.terraform.states import id_in
from engine.providers.terraform.versions import Source

_SOURCE = "hashicorp/aws"


class _Translator:
    """Translates one resource type between Pulumi's and Terraform's spelling."""

    def __init__(self, provider: TerraformProvider, entry: TypeMapping, spelling: Spelling) -> None:
        self.provider = provider
        self.entry = entry
        self.spelling = spelling

    def urn(self, urn: Urn) -> Urn:
        return Urn(urn.replace(f"{urn.type}::", f"{_token(self.entry)}::", 1))

    def record(self, record: Record) -> Record:
        paths = (self.spelling.terraform_path(parse_path(each)) for each in record.ignore_changes)
        return replace(
            record,
            urn=self.urn(record.urn),
            inputs=self.spelling.for_terraform(record.inputs),
            outputs=self.spelling.for_terraform(record.outputs) | _private_state(record.outputs),
            ignore_changes=tuple(map(format_path, paths)),
        )

    def outputs(self, outputs: Props) -> Props:
        return dict(self.spelling.for_pulumi(outputs)) | _private_state(outputs)

    def inputs(self, inputs: Props) -> Props:
        return {key: value for key, value in self.spelling.for_pulumi(inputs).items() if value is not None}

    def found(self, found: ReadResult | None, record: Record) -> ReadResult | None:
        if found is None:
            return None
        inputs = aws_inputs.with_generated_marker(self.inputs(found.inputs), record.inputs)
        return replace(found, inputs=inputs, outputs=self.outputs(found.outputs))


class _ProgressAdapter:
    """Wraps a `Progress`, translating outputs to Pulumi's spelling."""

    def __init__(self, progress: Progress, translator: _Translator) -> None:
        self._progress = progress
        self._translator = translator

    def waiting(self, status: str) -> None:
        self._progress.waiting(status)

    def status(self, status: str) -> None:
        self._progress.status(status)

    async def written(self, id_: str, outputs: Props) -> None:
        await self._progress.written(id_, self._translator.outputs(outputs))


class AwsOnTerraform(Provider):
    is_external = marks_sensitive_inputs = True

    def __init__(self, manager: TerraformManager, config: Props) -> None:
        self._manager = manager
        self._config = config
        self._settings_key = settings_key(config)
        self._inner: TerraformProvider | None = None
        self._translators: dict[str, _Translator] = {}

    async def _provider(self) -> TerraformProvider:
        if self._inner is None:
            binary = await self._manager.binary(Source.parse(_SOURCE), PROVIDER_VERSION)
            # Python's SDK leaves the keys of a dict among a provider's settings as they were written.
            spelling = spelling_of((await self._manager.schemas(binary)).provider, PROVIDER, is_lenient=True)
            config = aws_inputs.provider_config(self._config, spelling)
            settings = {"source": _SOURCE, "version": PROVIDER_VERSION, "config": config}
            self._inner = self._inner or TerraformProvider(self._manager, settings)
        return self._inner

    async def _for(self, urn: Urn) -> _Translator:
        if urn.type not in self._translators:
            entry, provider = _entry(RESOURCES, "type", urn.type), await self._provider()
            spelling = spelling_of(await provider.client.block(entry.terraform), entry)
            self._translators[urn.type] = _Translator(provider, entry, spelling)
        return self._translators[urn.type]

    async def check_settings(self, urn: Urn, inputs: Props, old_inputs: Props | None) -> Props:
        await (await self._provider()).check_settings(urn, {}, None)
        return inputs

    async def target(self) -> Target | None:
        return await (await self._provider()).target()

    async def recognises(self, records: Sequence[Record]) -> bool:
        return await (await self._provider()).recognises(records)

    async def mark_sensitive(self, urn: Urn, inputs: Props) -> Props:
        to = await self._for(urn)
        declared = to.spelling.for_terraform(aws_inputs.without_asset(inputs))
        return aws_inputs.with_generated_marker(
            to.inputs(await to.provider.mark_sensitive(to.urn(urn), declared)), inputs
        )

    async def check(self, urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
        to = await self._for(urn)
        inputs = aws_inputs.named(to.entry, urn, inputs, old_inputs, seed)
        checked = await to.provider.check(to.urn(urn), to.spelling.for_terraform(inputs), None, seed)
        return aws_inputs.with_generated_marker(to.inputs(checked), inputs)

    async def diff(self, old: Record, new: Record) -> Diff:
        to = await self._for(new.urn)
        diff = await to.provider.diff(to.record(old), to.record(new))
        return replace(
            diff,
            changed=tuple(dict.fromkeys(map(to.spelling.pulumi_path, diff.changed))),
            replaces=tuple(_respelled(each, to.spelling) for each in diff.replaces),
            delete_first=not aws_inputs.may_coexist(to.entry, new.inputs),
        )

    async def preview(self, new: Record, old: Record | None, *, vacated: bool = False) -> PreviewResult:
        to = await self._for(new.urn)
        preview = await to.provider.preview(to.record(new), old and to.record(old))
        return replace(preview, outputs=to.outputs(preview.outputs))

    async def create(self, new: Record, progress: Progress) -> CreateResult:
        to = await self._for(new.urn)
        made = await to.provider.create(to.record(new), _ProgressAdapter(progress, to))
        return CreateResult(made.id, to.outputs(made.outputs))

    async def update(self, old: Record, new: Record, progress: Progress) -> Props:
        to = await self._for(new.urn)
        return to.outputs(
            await to.provider.update(to.record(old), to.record(new), _ProgressAdapter(progress, to))
        )

    async def delete(self, old: Record, progress: Progress) -> None:
        to = await self._for(old.urn)
        await to.provider.delete(to.record(old), _ProgressAdapter(progress, to))

    async def read(self, record: Record) -> ReadResult | None:
        to = await self._for(record.urn)
        return to.found(await to.provider.read(to.record(record)), record)

    async def read_for_import(self, declared: Record, whole: ReadResult) -> ReadResult | None:
        to = await self._for(declared.urn)
        given = to.record(replace(declared, inputs=whole.inputs, outputs=whole.outputs))
        found = await to.provider.read_for_import(
            to.record(declared), ReadResult(whole.id, given.inputs, given.outputs)
        )
        return to.found(found, declared)

    async def invoke(self, token: str, args: Props) -> Props:
        entry, provider = _entry(FUNCTIONS, "function", token), await self._provider()
        spelling = spelling_of((await provider.client.schemas()).data_source(entry.terraform), entry)
        return dict(spelling.for_pulumi(await provider.invoke(_token(entry), spelling.for_terraform(args))))

    def id_in(self, outputs: Props) -> str | None:
        return id_in(outputs)

    def identity(self, record: Record) -> Hashable | None:
        region = fingerprint(record.outputs.get("region"))
        return (record.urn.type, record.id, self._settings_key, region) if record.id else None

    def holds_data(self, record: Record) -> bool:
        return stateful_types.holds_data(record.urn.type)

    def declaration(self, record: Record) -> str:
        return package_declaration(record)

    def outdated(self) -> bool:
        return self._inner is not None and self._inner.outdated()

    def forget(self) -> None:
        if self._inner:
            self._inner.forget()

    def release_idle(self) -> None:
        if self._inner:
            self._inner.release_idle()

    def close(self) -> None:
        if self._inner:
            self._inner.close()


def _respelled(reason: str, spelling: Spelling) -> str:
    return reason if " " in reason else format_path(spelling.pulumi_path(parse_path(reason)))


def _entry(table: Mapping[str, TypeMapping], what: str, token: str) -> TypeMapping:
    if token not in table:
        raise StackdeckError(
            f"the {what} {token} can't run on Terraform's provider",
            hint="Declare it by its Terraform name, as in terraform:aws:aws_sqs_queue. "
            f"Supported: {', '.join(sorted(each.rpartition(':')[2] for each in table))}.",
        )
    return table[token]


def _token(entry: TypeMapping) -> str:
    return f"terraform:aws:{entry.terraform}"


def _private_state(outputs: Props) -> Props:
    return {TERRAFORM_STATE: outputs[TERRAFORM_STATE]} if TERRAFORM_STATE in outputs else {}
