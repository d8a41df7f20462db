"""`helm.v3.Chart` and `helm.v4.Chart`. Helm only renders them: each object is a resource of its own."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import orjson

from engine.model.errors import StackdeckError
from engine.model.goal import Member
from engine.model.values import Props, Secret, Value, leaves, map_leaves, reveal
from engine.providers.base.call_context import call_context
from engine.providers.helm.capabilities import Capabilities, apis_in_crds_folders, apis_of
from engine.providers.helm.charts import Chart, ChartReference, Charts
from engine.providers.helm.cli import Helm, HelmError
from engine.providers.helm.hooks import events_of, is_kept, is_test
from engine.providers.helm.rendering import Renderer, Rendering, warn_of_later_render
from engine.providers.helm.values import merged_values
from engine.providers.kubernetes.manifests import files
from engine.providers.kubernetes.manifests.members import Identity, members_of, placed

_V3_CHART = "kubernetes:helm.sh/v3:Chart"
_USE_A_RELEASE = "A helm.v3.Release runs hooks."
_SHORTEST_SECRET = 4


class ChartComponents:
    def __init__(self, helm: Helm, charts: Charts, renderer: Renderer, *, warns_of_hooks: bool) -> None:
        self._helm = helm
        self._charts = charts
        self._renderer = renderer
        self._warns_of_hooks = warns_of_hooks

    async def template(self, args: Props) -> Props:
        """Render a v3 Chart. Its SDK declares the objects, and drops secret marks in both directions."""
        options = orjson.loads(reveal(args["jsonOpts"]))
        name, values = options["release_name"], map_leaves(options.get("values") or {}, _marked_again)
        try:
            chart = await self._charts.find(await asyncio.to_thread(self._v3_reference, options))
            flags = [] if options.get("skip_crd_rendering") else ["--include-crds"]
            if not options.get("include_test_hook_resources"):
                flags.append("--skip-tests")
            namespace = options.get("namespace") or ""
            render = partial(self._render, chart, name, namespace or "default", flags, values, False)
            capabilities = await self._renderer.discovery.capabilities(chart, (_V3_CHART, name))
            capabilities = replace(capabilities, version=options.get("kube_version") or capabilities.version)
            if given := options.get("api_versions"):
                rendering = await render(replace(capabilities, expected=frozenset(given)))
            else:
                rendering = await _with_own_apis(chart, capabilities, render)
        except StackdeckError as error:
            raise StackdeckError(f'Chart "{name}": {error}', hint=error.diagnostic.hint) from None
        for message, hint in self._warnings(rendering, "are applied with its other objects, in no order"):
            call_context().warn(f'Chart "{name}": {message}', hint)
        secrets = (leaf.value for leaf in leaves(rendering.objects) if isinstance(leaf, Secret))
        call_context().derived(
            name, (each for each in secrets if isinstance(each, str) and len(each) >= _SHORTEST_SECRET)
        )
        objects = reveal(rendering.objects)
        if namespace:
            objects = await placed(objects, namespace, await self._helm.cluster.api())
        return {"result": objects}

    async def chart(self, name: str, inputs: Props) -> list[Member] | None:
        """Render a v4 Chart. Return None if it can be rendered only after its dependencies have been applied."""
        options, cluster = reveal(inputs), self._helm.cluster
        values = await merged_values(inputs, self._helm.folder)
        chart = await self._charts.find(await asyncio.to_thread(self._reference, options))
        flags = [] if options.get("skipCrds") else ["--include-crds"]
        if filter_ := options.get("postRenderer"):
            flags += [f"--post-renderer={filter_['command']}"]
            flags += [f"--post-renderer-args={each}" for each in filter_.get("args") or ()]
        namespace = options.get("namespace") or await cluster.default_namespace()
        render = partial(self._render, chart, options.get("name") or name, namespace, flags, values)
        capabilities = await self._renderer.discovery.capabilities(chart)
        if chart.looks_up and capabilities.is_pending and not await self._helm.looks_up_with_given_apis():
            warn_of_later_render("helm 4 can't look objects up with kinds that the cluster doesn't have yet")
            return None
        try:
            rendering = await _with_own_apis(chart, capabilities, partial(render, True))
        except HelmError as error:
            if not await self._renderer.may_render_later(chart, capabilities, partial(render, False)):
                raise
            warn_of_later_render(str(error))
            return None
        for warning in self._warnings(rendering, "are skipped", may_settle=chart.looks_up):
            call_context().warn(*warning)
        objects = rendering.expected if call_context().is_preview else rendering.objects
        objects = await placed(
            [each for each in objects if not events_of(each)], namespace, await cluster.api()
        )
        members = members_of(
            objects, options.get("resourcePrefix", name), namespace, skip_await=bool(options.get("skipAwait"))
        )
        return [replace(each, retain_on_delete=is_kept(each.inputs)) for each in members]

    async def _render(
        self,
        chart: Chart,
        name: str,
        namespace: str,
        flags: Sequence[str],
        values: Props,
        may_look_up: bool,
        capabilities: Capabilities,
    ) -> Rendering:
        flags = [*flags, *capabilities.flags]
        template = partial(self._renderer.template, chart, name, namespace, flags, may_look_up=may_look_up)
        key = chart.digest, name, namespace, may_look_up
        return await self._renderer.rendering(
            key, flags, values, lambda each: template(values=each), is_live=may_look_up and chart.looks_up
        )

    def _warnings(
        self, rendering: Rendering, hook_handling: str, *, may_settle: bool = False
    ) -> list[tuple[str, str]]:
        """Return warnings with hints. With `may_settle`, the chart may look up and reuse its first random values."""
        found = list(rendering.warnings)
        hooks = [each for each in rendering.objects if events_of(each) and not is_test(each)]
        if hooks and self._warns_of_hooks:
            names = ", ".join(f"{Identity.of(each)} ({', '.join(events_of(each))})" for each in hooks)
            found.append((f"its hooks {hook_handling}: {names}", _USE_A_RELEASE))
        if rendering.unstable and not may_settle:
            message = (
                f"{', '.join(rendering.unstable[:3])} differs in each render, so updates keep changing it"
            )
            found.append((message, "Give it in the values, or use a helm.v3.Release."))
        return found

    def _reference(self, options: Props) -> ChartReference:
        repository = options.get("repositoryOpts") or {}

        def read(asset: Props | None) -> bytes:
            return files.read_asset(self._helm.folder, asset) if asset else b""

        return ChartReference(
            options["chart"],
            options.get("version") or "",
            repository.get("repo") or "",
            devel=bool(options.get("devel")),
            update_dependencies=bool(options.get("dependencyUpdate")),
            verify=bool(options.get("verify")),
            plain_http=bool(options.get("plainHttp")),
            username=repository.get("username") or "",
            password=repository.get("password") or "",
            keyring=read(options.get("keyring")),
            ca=read(repository.get("caFile")),
            certificate=read(repository.get("certFile")),
            key=read(repository.get("keyFile")),
        )

    def _v3_reference(self, options: Props) -> ChartReference:
        if path := options.get("path"):
            return ChartReference(path if path.startswith((".", "/")) else f"./{path}")
        fetch = options.get("fetch_opts") or {}

        def read(name: str) -> bytes:
            return files.read_bytes(self._helm.folder, fetch[name]) if fetch.get(name) else b""

        return ChartReference(
            options["chart"],
            options.get("version") or fetch.get("version") or "",
            fetch.get("repo") or options.get("repo") or "",
            devel=bool(fetch.get("devel")),
            verify=bool(fetch.get("verify")),
            username=fetch.get("username") or "",
            password=fetch.get("password") or "",
            keyring=read("keyring"),
            ca=read("ca_file"),
            certificate=read("cert_file"),
            key=read("key_file"),
        )


async def _with_own_apis(
    chart: Chart, capabilities: Capabilities, render: Callable[[Capabilities], Awaitable[Rendering]]
) -> Rendering:
    """Render the chart as it will be rendered once the cluster has the chart's own CRDs."""
    if not chart.tests_apis:
        return await render(capabilities)
    try:
        first = await render(capabilities)
    except HelmError:
        if (bundled := await apis_in_crds_folders(chart)) <= capabilities.expected:
            raise
        first = await render(capabilities.with_apis(bundled))
    if (own := apis_of(first.objects)) <= capabilities.expected:
        # This is the first render, from the cache, unless that was given APIs which the chart doesn't add.
        return await render(capabilities)
    with suppress(HelmError):
        second = await render(capabilities.with_apis(own))
        # Some charts make a CRD only while the cluster lacks it.
        if own <= apis_of(second.objects):
            return second
    return first


def _marked_again(value: Value) -> Value:
    return (
        Secret(value) if isinstance(value, str | int) and call_context().holds_secret(str(value)) else value
    )
