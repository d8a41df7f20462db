"""The objects in a release, before and after helm has run, as the parts of its resource."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import orjson

from engine.kube.client import ApiError
from engine.model import deep_json
from engine.model.errors import StackdeckError
from engine.model.parts import PARTS, Part, parts_of
from engine.model.record import Record
from engine.model.values import Props, has_secret, has_unknown, reveal
from engine.providers.base.call_context import call_context
from engine.providers.helm.capabilities import Capabilities, apis_in_crds_folders, apis_of
from engine.providers.helm.charts import Chart
from engine.providers.helm.cli import Helm, HelmError
from engine.providers.helm.hooks import events_of, is_kept
from engine.providers.helm.installed import objects_of
from engine.providers.helm.rendering import (
    Render,
    Renderer,
    Rendering,
    altered_render,
    digest_of,
    with_secrets_marked,
)
from engine.providers.helm.spec import Spec
from engine.providers.kubernetes.manifest import KINDS_WITH_DATA
from engine.providers.kubernetes.manifests.members import (
    Identity,
    defined_kind,
    placed,
    type_of,
    with_secrets_concealed,
)

# The real run will fail with these errors too. An earlier step may fix any other error of a dry run.
_CERTAIN = ("cannot be imported into the current release", "is invalid", "invalid release name")
_INSTALLED_ONCE = "from the chart's crds folder: helm installs it once, and never upgrades or deletes it"


@dataclass(frozen=True, slots=True)
class Draft:
    rendering: Rendering
    unchecked: str
    """Why helm couldn't try it on the cluster, if it couldn't."""


class Contents:
    def __init__(self, helm: Helm, renderer: Renderer) -> None:
        self._helm = helm
        self._renderer = renderer
        self._refusals: dict[object, str] = {}

    def forget(self) -> None:
        self._refusals.clear()

    async def draft(self, spec: Spec, chart: Chart, arguments: Sequence[str] | None) -> Draft:
        """Render the release. With `arguments`, which are those of the real run, try a dry run on the cluster first."""
        why = "its provider's settings are not known yet" if not self._helm.cluster.settings.known else ""
        key = chart.digest, spec.id, tuple(arguments or ()), digest_of(spec.values)
        is_upgrade = bool(arguments and arguments[0] == "upgrade")
        capabilities = await self._capabilities(spec, chart, is_upgrade=is_upgrade)
        if arguments and capabilities and await self._awaits_apis(spec, chart, capabilities, is_upgrade):
            rendering = await self._offline(spec, chart, capabilities, is_upgrade, may_look_up=True)
            return Draft(rendering, "it tests for a kind that the cluster doesn't have yet")
        if arguments and not (why := self._refusals.get(key, "")):
            try:
                render = self._dry_run(spec, arguments)
                return Draft(
                    await self._renderer.rendering(key, arguments, spec.values, render, is_live=True), ""
                )
            except HelmError as error:
                if is_certain(error):
                    raise
                why = (
                    error.words.partition("\n")[0]
                    .removeprefix("INSTALLATION FAILED: ")
                    .removeprefix("UPGRADE FAILED: ")
                )
        rendering = await self._offline(spec, chart, capabilities, is_upgrade, may_look_up=True)
        self._refusals[key] = why
        return Draft(rendering, why or "its name is in use until the old one is deleted")

    async def may_render_later(self, spec: Spec, chart: Chart) -> bool:
        if not self._helm.cluster.settings.known:
            return False
        capabilities = await self._renderer.discovery.capabilities(chart)
        return await self._renderer.may_render_later(
            chart, capabilities, lambda each: self._offline(spec, chart, each)
        )

    async def recorded_definitions(
        self, spec: Spec, chart: Chart, old: Record | None, draft: Draft
    ) -> list[Part]:
        """Return the CRDs to record: the chart's after an install, and the old ones after an upgrade."""
        wanted = await self._definitions(spec, chart, draft.rendering.objects)
        if old is None:
            return wanted
        had = [
            part
            for part in parts_of(old)
            if part.unmanaged and defined_kind(part.body) and "crds" in part.note
        ]
        applied = [reveal(part.as_value()) for part in had]
        others = [part.id for part in wanted if reveal(part.as_value()) not in applied]
        if PARTS in old.outputs and others:
            message = (
                f"helm doesn't upgrade the chart's crds folder, so this stays as it is: {', '.join(others)}"
            )
            call_context().warn(message, "Apply that folder with a yaml.v2.ConfigGroup, or with kubectl.")
        return had

    async def _definitions(self, spec: Spec, chart: Chart, others: Sequence[Props]) -> list[Part]:
        """Return the CRDs that helm installs separately from the release's `others`."""
        if not chart.crd_files or spec["skipCrds"]:
            return []
        capabilities = await self._capabilities(spec, chart)
        rendering = await self._offline(spec, chart, capabilities, may_look_up=True, with_crds=True)
        known = set(map(Identity.of, others))
        return [
            Part(type_of(body), identity.id, body, unmanaged=True, note=_INSTALLED_ONCE)
            for body in rendering.objects
            if (identity := Identity.of(body)).kind == "CustomResourceDefinition" and identity not in known
        ]

    async def parts(self, spec: Spec, objects: Sequence[Props]) -> list[Part]:
        api = await self._helm.cluster.api() if self._helm.cluster.settings.known else None
        found = []
        for body in await placed(objects, spec.namespace, api):
            identity, events = Identity.of(body), events_of(body)
            part = Part(
                type_of(body), identity.id, with_secrets_concealed(body), identity.kind in KINDS_WITH_DATA
            )
            if events or is_kept(body):
                note = (
                    f"a hook, for {', '.join(events)}"
                    if events
                    else "helm keeps it, even when it leaves the release"
                )
                part = replace(part, unmanaged=True, note=note)
            if not (events and spec["disableWebhooks"]):
                found.append(part)
        return found

    async def altered(self, spec: Spec, chart: Chart | None, arguments: Sequence[str] | None) -> list[Props]:
        """Render with altered secrets, for `marked`. Call it before the real run, which changes what helm finds."""
        if chart is None or not has_secret(spec.values):
            return []
        found = await altered_render(self._dry_run(spec, arguments), spec.values) if arguments else []
        if found:
            return found
        with suppress(HelmError):
            flags = _offline_flags(spec, await self._capabilities(spec, chart))
            return await altered_render(self._template(spec, chart, flags), spec.values)
        return []

    async def marked(
        self, spec: Spec, objects: list[Props], altered: list[Props], values: Props
    ) -> list[Part]:
        return await self.parts(spec, with_secrets_marked(objects, altered, values))

    async def server_rejections(self, parts: Sequence[Part]) -> list[str]:
        """Apply each part as a dry run, which helm's own dry run doesn't, and return the server's rejections."""
        api = await self._helm.cluster.api()

        async def rejection(part: Part) -> str:
            identity = Identity.of(part.body)
            resource = await api.resource(reveal(part.body["apiVersion"]), identity.kind)
            key = deep_json.dumps(reveal(part.body))
            if resource and key not in self._refusals:
                self._refusals[key] = ""
                with suppress(StackdeckError):
                    try:
                        path = resource.path(identity.namespace, identity.name)
                        await api.apply(path, reveal(part.body), "helm", force=True, dry_run=True)
                    except ApiError as error:
                        if error.code == 422 or (error.code == 403 and "cannot" in error.text):
                            self._refusals[key] = f"the server may refuse {identity}: {error.text}"
            return self._refusals.get(key, "")

        tried = (part for part in parts if not part.unmanaged and not has_unknown(part.body))
        return list(filter(None, await asyncio.gather(*map(rejection, tried))))

    def _dry_run(self, spec: Spec, arguments: Sequence[str]) -> Render:
        async def render(values: Props) -> list[Props]:
            output = await self._helm.run(
                *arguments, "--dry-run=server", "--output=json", values=values, namespace=spec.namespace
            )
            return await objects_of(orjson.loads(output))

        return render

    def _template(
        self, spec: Spec, chart: Chart, flags: Sequence[str], *, may_look_up: bool = False
    ) -> Render:
        return lambda values: self._renderer.template(
            chart, spec.name, spec.namespace, flags, may_look_up=may_look_up, values=values
        )

    async def _offline(
        self,
        spec: Spec,
        chart: Chart,
        capabilities: Capabilities | None,
        is_upgrade: bool = False,
        *,
        may_look_up: bool = False,
        with_crds: bool = False,
    ) -> Rendering:
        """Render with `helm template`, which unlike a dry run can be told the cluster's APIs."""
        flags = _offline_flags(spec, capabilities)
        if is_upgrade:
            flags.append("--is-upgrade")
        if with_crds:
            flags.append("--include-crds")
        is_live = may_look_up and chart.looks_up and capabilities is not None
        is_live = is_live and await self._helm.looks_up_with_given_apis()
        render = self._template(spec, chart, flags, may_look_up=is_live)
        key = chart.digest, spec.name, spec.namespace, is_live
        return await self._renderer.rendering(key, flags, spec.values, render, is_live=is_live)

    async def _capabilities(
        self, spec: Spec, chart: Chart, *, is_upgrade: bool = False
    ) -> Capabilities | None:
        """Return the APIs to render with. An install adds those of the crds folders first, and a dry run doesn't."""
        if not self._helm.cluster.settings.known:
            return None
        found = await self._renderer.discovery.capabilities(chart)
        if is_upgrade or spec["skipCrds"] or not chart.tests_apis:
            return found
        if (own := await apis_in_crds_folders(chart)) <= found.expected:
            return found
        rendering = await self._offline(spec, chart, found.with_apis(own), may_look_up=True, with_crds=True)
        return found.with_apis(own & apis_of(rendering.objects))

    async def _awaits_apis(
        self, spec: Spec, chart: Chart, capabilities: Capabilities, is_upgrade: bool
    ) -> bool:
        """Whether a dry run would show other objects than the real run will make."""
        if not chart.tests_apis or not capabilities.is_pending:
            return False
        renders: list[list[Props] | None] = []
        for each in capabilities, capabilities.as_served():
            try:
                renders.append(
                    (await self._offline(spec, chart, each, is_upgrade, may_look_up=True)).expected
                )
            except HelmError:
                renders.append(None)
        return renders[0] != renders[1]


def is_certain(error: HelmError) -> bool:
    return any(words in error.words for words in _CERTAIN)


def _offline_flags(spec: Spec, capabilities: Capabilities | None) -> list[str]:
    return ["--skip-tests", *spec.rendering_flags(), *(capabilities.flags if capabilities else ())]
