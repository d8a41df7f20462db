"""What is in a release, before and after helm has run, as the parts of its resource."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import orjson

from engine.model.errors import StackdeckError
from engine.model.parts import Part
from engine.model.values import Props, has_secret, has_unknown, reveal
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
from engine.providers.kubernetes.api import ApiError
from engine.providers.kubernetes.manifest import KINDS_WITH_DATA
from engine.providers.kubernetes.manifests.members import Identity, placed, type_of, with_secrets_concealed

# With these, helm's dry run has said what the real run will. Anything else may be mended by an earlier step.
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
        """`arguments` are those of the real run, where that can be tried now."""
        why = "its provider's settings are not known yet" if not self._helm.cluster.settings.known else ""
        key = chart.digest, spec.id, tuple(arguments or ()), digest_of(spec.values)
        if arguments and not (why := self._refusals.get(key, "")):
            try:
                render = self._dry_run(spec, arguments)
                return Draft(await self._renderer.rendering(key, spec.values, render, is_live=True), "")
            except HelmError as error:
                if any(words in error.words for words in _CERTAIN):
                    raise
                why = (
                    error.words.partition("\n")[0]
                    .removeprefix("INSTALLATION FAILED: ")
                    .removeprefix("UPGRADE FAILED: ")
                )
        flags = await self._offline_flags(spec, is_upgrade=bool(arguments and arguments[0] == "upgrade"))
        render = self._template(spec, chart, flags)
        rendering = await self._renderer.rendering((*key, *flags), spec.values, render, is_live=False)
        self._refusals[key] = why
        return Draft(rendering, why or "its name is in use until the old one is deleted")

    async def definitions(self, spec: Spec, chart: Chart, others: Sequence[Props]) -> list[Part]:
        """The CRDs that helm installs apart from the release's `others`."""
        if not chart.has_crds or spec["skipCrds"]:
            return []
        flags = [*await self._offline_flags(spec), "--include-crds"]
        key = chart.digest, spec.id, *flags
        rendering = await self._renderer.rendering(
            key, spec.values, self._template(spec, chart, flags), is_live=False
        )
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
            found += [] if events and spec["disableWebhooks"] else [part]
        return found

    async def altered(self, spec: Spec, chart: Chart | None, arguments: Sequence[str] | None) -> list[Props]:
        """What `marked` needs. It must be rendered before the real run, which changes what helm finds."""
        if chart is None or not has_secret(spec.values):
            return []
        found = await altered_render(self._dry_run(spec, arguments), spec.values) if arguments else []
        return found or await altered_render(
            self._template(spec, chart, await self._offline_flags(spec)), spec.values
        )

    async def marked(
        self, spec: Spec, objects: list[Props], altered: list[Props], values: Props
    ) -> list[Part]:
        return await self.parts(spec, with_secrets_marked(objects, altered, values))

    async def objections(self, parts: Sequence[Part]) -> list[str]:
        """Helm's dry run shows no object to the server, so this does."""
        api = await self._helm.cluster.api()

        async def objection(part: Part) -> str:
            identity = Identity.of(part.body)
            resource = await api.resource(reveal(part.body["apiVersion"]), identity.kind)
            key = orjson.dumps(reveal(part.body))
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
        return list(filter(None, await asyncio.gather(*map(objection, tried))))

    def _dry_run(self, spec: Spec, arguments: Sequence[str]) -> Render:
        async def render(values: Props) -> list[Props]:
            said = await self._helm.run(
                *arguments, "--dry-run=server", "--output=json", values=values, namespace=spec.namespace
            )
            return await objects_of(orjson.loads(said))

        return render

    def _template(self, spec: Spec, chart: Chart, flags: Sequence[str]) -> Render:
        return lambda values: self._renderer.template(
            chart, spec.name, spec.namespace, flags, may_look_up=False, values=values
        )

    async def _offline_flags(self, spec: Spec, *, is_upgrade: bool = False) -> list[str]:
        known = await self._renderer.capability_flags() if self._helm.cluster.settings.known else []
        return ["--skip-tests", *["--is-upgrade"] * is_upgrade, *spec.rendering_flags(), *known]
