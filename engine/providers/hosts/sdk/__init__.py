"""Resources on hosts. `stackdeck sdk add hosts` writes this package.

Each class but Plan takes `targets`, and declares one resource for each of those hosts. A target is a name, a group
or a pattern of the inventory, an address, an Output that gives an address, or a map of ssh options.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeAlias, TypeVar

import pulumi
from pulumi import Input, Output, ResourceOptions

Target: TypeAlias = str | Output[str] | Mapping[str, Any]
Targets: TypeAlias = Target | Sequence[Target]


@dataclass(frozen=True)
class Host:
    name: str
    vars: Mapping[str, Any]
    facts: Mapping[str, Any]


def get_targets(targets: str | Sequence[str], opts: pulumi.InvokeOptions | None = None) -> list[Host]:
    """The hosts that the inventory has for these names, groups and patterns."""
    found = pulumi.runtime.invoke("hosts:index:getTargets", {"targets": targets}, opts).value
    listed = _restored(found["targets"])
    return [Host(each["name"], each.get("vars", {}), each.get("facts", {})) for each in listed]


def _restored(value: Any) -> Any:
    """Restore integers and sort keys: Pulumi's SDK delivers 80 as 80.0, and keys in a varying order."""
    if isinstance(value, dict):
        return {key: _restored(item) for key, item in sorted(value.items())}
    if isinstance(value, list):
        return [_restored(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


class Provider(pulumi.ProviderResource):
    """A provider that uses an inventory other than the project's."""

    def __init__(self, resource_name: str, *, inventory: str, opts: ResourceOptions | None = None) -> None:
        super().__init__("hosts", resource_name, {"inventory": inventory}, opts)


class OnHost(pulumi.CustomResource):
    revision: Output[str]
    """Changes whenever the resource runs something on the host."""


class CommandOnHost(OnHost):
    stdout: Output[str]
    stderr: Output[str]
    skipped: Output[bool]


class TaskOnHost(OnHost):
    result: Output[Mapping[str, Any]]


R = TypeVar("R", bound=OnHost)


class Each(pulumi.ComponentResource, Generic[R]):
    on: dict[str, R]
    """The resources by host name. An Output or an unnamed map is keyed by its position: "1", "2"."""

    def __init__(
        self,
        kind: str,
        member: type[R],
        name: str,
        targets: Targets,
        inputs: Mapping[str, Any],
        run_as: Input[str] | None,
        wait_seconds: float | None,
        after: Sequence[pulumi.Resource],
        opts: ResourceOptions | None,
    ) -> None:
        super().__init__(f"hosts:each:{kind}", name, None, opts)
        given = opts or ResourceOptions()
        outputs = dict.fromkeys([*OnHost.__annotations__, *member.__annotations__])
        inputs = {**inputs, "runAs": run_as, "waitSeconds": wait_seconds}
        self.on = {}
        for host, target in self._hosts(targets).items():
            watched = {key: _revisions(inputs[key], host) for key in ("watch", "triggers") if inputs.get(key)}
            # A component hands most of its options down, but not these.
            own = ResourceOptions(
                parent=self,
                provider=given.provider,
                depends_on=[each for other in after for each in _on(other, host)],
                ignore_changes=given.ignore_changes,
                replace_on_changes=given.replace_on_changes,
                delete_before_replace=given.delete_before_replace,
                additional_secret_outputs=given.additional_secret_outputs,
                custom_timeouts=given.custom_timeouts,
            )
            own = ResourceOptions.merge(own, ResourceOptions(depends_on=given.depends_on))
            props = {**outputs, **inputs, **watched, "target": target}
            self.on[host] = member(f"hosts:index:{kind}", f"{name}@{host}", props, own)
        self.register_outputs({})

    @property
    def one(self) -> R:
        """The only resource. Raises unless there is exactly one target."""
        if len(self.on) != 1:
            raise ValueError(f"it has {len(self.on)} hosts, and not one: choose with .on[NAME]")
        return next(iter(self.on.values()))

    def _hosts(self, targets: Targets) -> dict[str, Target]:
        hosts: dict[str, Target] = {}
        for position, target in enumerate(_listed(targets), 1):
            if isinstance(target, str):
                hosts |= {
                    each.name: each.name for each in get_targets(target, pulumi.InvokeOptions(parent=self))
                }
                continue
            name = target.get("name") if isinstance(target, Mapping) else None
            if (name := name if isinstance(name, str) else str(position)) in hosts:
                raise ValueError(f"two of its targets are called {name}")
            hosts[name] = target
        return hosts


def _listed(targets: Targets) -> list[Target]:
    return [targets] if isinstance(targets, str | Output | Mapping) else list(targets)


def _on(resource: Any, host: str) -> list[Any]:
    """Narrow a multi-host resource to its member on this host, if it has one."""
    if not isinstance(resource, Each):
        return [resource]
    return [resource.on[host]] if host in resource.on else list(resource.on.values())


def _revisions(watched: Sequence[Any], host: str) -> list[Any]:
    parts = (each for other in watched for each in _on(other, host))
    return [each.revision if isinstance(each, OnHost) else each for each in parts]


class File(Each[OnHost]):
    """A file with `content`, a copy of the local file `source`, or the Jinja `template` with its `variables`."""

    def __init__(
        self,
        resource_name: str,
        *,
        targets: Targets,
        path: Input[str],
        content: Input[str] | None = None,
        source: Input[str] | None = None,
        template: Input[str] | None = None,
        variables: Mapping[str, Any] | None = None,
        mode: Input[str] | None = None,
        owner: Input[str] | None = None,
        group: Input[str] | None = None,
        run_as: Input[str] | None = None,
        wait_seconds: float | None = None,
        after: Sequence[pulumi.Resource] = (),
        opts: ResourceOptions | None = None,
    ) -> None:
        inputs = {
            "path": path,
            "content": content,
            "source": source,
            "template": template,
            "variables": variables,
        }
        inputs |= {"mode": mode, "owner": owner, "group": group}
        super().__init__("File", OnHost, resource_name, targets, inputs, run_as, wait_seconds, after, opts)


class Command(Each[CommandOnHost]):
    """Runs `create` once, `update` (or `create` again) on a change, and `delete` when it is deleted.

    It is skipped if `unless` succeeds. A change among its `triggers` replaces it.
    """

    def __init__(
        self,
        resource_name: str,
        *,
        targets: Targets,
        create: Input[str],
        update: Input[str] | None = None,
        delete: Input[str] | None = None,
        unless: Input[str] | None = None,
        triggers: Sequence[Any] | None = None,
        environment: Mapping[str, Input[str]] | None = None,
        stdin: Input[str] | None = None,
        directory: Input[str] | None = None,
        shell: str | None = None,
        run_as: Input[str] | None = None,
        wait_seconds: float | None = None,
        after: Sequence[pulumi.Resource] = (),
        opts: ResourceOptions | None = None,
    ) -> None:
        inputs: dict[str, Any] = {"create": create, "update": update, "delete": delete, "unless": unless}
        inputs |= {"triggers": triggers, "environment": environment, "stdin": stdin, "directory": directory}
        inputs |= {"shell": shell}
        super().__init__(
            "Command", CommandOnHost, resource_name, targets, inputs, run_as, wait_seconds, after, opts
        )


class Package(Each[OnHost]):
    """Packages of apt or dnf. It removes only those that it has installed."""

    def __init__(
        self,
        resource_name: str,
        *,
        targets: Targets,
        names: Input[Sequence[Input[str]]],
        manager: Literal["apt", "dnf"] | None = None,
        run_as: Input[str] | None = None,
        wait_seconds: float | None = None,
        after: Sequence[pulumi.Resource] = (),
        opts: ResourceOptions | None = None,
    ) -> None:
        inputs = {"names": names, "manager": manager}
        super().__init__("Package", OnHost, resource_name, targets, inputs, run_as, wait_seconds, after, opts)


class Service(Each[OnHost]):
    """A unit of systemd. It is restarted when a resource or a value in `watch` changes."""

    def __init__(
        self,
        resource_name: str,
        *,
        targets: Targets,
        name: Input[str],
        running: Input[bool] = True,
        enabled: Input[bool] = True,
        watch: Sequence[Any] | None = None,
        reload: bool | None = None,
        run_as: Input[str] | None = None,
        wait_seconds: float | None = None,
        after: Sequence[pulumi.Resource] = (),
        opts: ResourceOptions | None = None,
    ) -> None:
        inputs = {"name": name, "running": running, "enabled": enabled, "watch": watch, "reload": reload}
        super().__init__("Service", OnHost, resource_name, targets, inputs, run_as, wait_seconds, after, opts)


class Task(Each[TaskOnHost]):
    """One of Bolt's tasks. It runs again when its parameters, its files or its `triggers` change."""

    def __init__(
        self,
        resource_name: str,
        *,
        targets: Targets,
        task: str,
        parameters: Mapping[str, Any] | None = None,
        triggers: Sequence[Any] | None = None,
        run_as: Input[str] | None = None,
        wait_seconds: float | None = None,
        after: Sequence[pulumi.Resource] = (),
        opts: ResourceOptions | None = None,
    ) -> None:
        inputs: dict[str, Any] = {"task": task, "parameters": parameters, "triggers": triggers}
        super().__init__(
            "Task", TaskOnHost, resource_name, targets, inputs, run_as, wait_seconds, after, opts
        )


class Plan(OnHost):
    """One of Bolt's plans. It runs again when its parameters, its files, its hosts or its `triggers` change."""

    result: Output[Any]

    def __init__(
        self,
        resource_name: str,
        *,
        plan: str,
        targets: Targets | None = None,
        parameters: Mapping[str, Any] | None = None,
        triggers: Sequence[Any] | None = None,
        run_as: Input[str] | None = None,
        wait_seconds: float | None = None,
        after: Sequence[pulumi.Resource] = (),
        opts: ResourceOptions | None = None,
    ) -> None:
        props: dict[str, Any] = {"plan": plan, "parameters": parameters, "result": None, "revision": None}
        props |= {"targets": None if targets is None else _listed(targets), "runAs": run_as}
        props |= {"triggers": _revisions(triggers, "") if triggers else None, "waitSeconds": wait_seconds}
        opts = ResourceOptions.merge(opts, ResourceOptions(depends_on=list(after)))
        super().__init__("hosts:index:Plan", resource_name, props, opts)
