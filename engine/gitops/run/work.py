"""One run of a Stack, from fetching its source to reporting the result.

It reports once before its first write to a resource, and once at its end, however it ends. So an account that may
not report changes nothing, and the controller knows of every update that began.
"""

import asyncio
import logging
import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from engine.api.project import OpenProject, Project, install_dependencies, load_project
from engine.api.stack import Controls, Stack
from engine.gitops import plans
from engine.gitops.messages import GIT_PREFIX, SECRET_COPY_PREFIX, RunOutcome, RunReport, RunRequest
from engine.gitops.resource import AUTO, Object
from engine.gitops.run import checkout
from engine.gitops.run.omissions import OmittedFiles, find_omissions
from engine.gitops.run.publishing import publish_outputs, publish_report
from engine.kube.client import KubeClient
from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import LockedError, StackdeckError
from engine.model.events import Listener
from engine.model.plan import Kind, Plan, Request, Step
from engine.model.redaction import Redactor
from engine.model.values import Secret, Value
from engine.project.editing import override_config
from engine.project.login import with_known_password
from engine.state.codec import dump_json

_log = logging.getLogger(__name__)

# For variables that come from no Secret, such as those that a process inherits from the controller.
_SECRET_NAME = re.compile("SECRET|TOKEN|PASS|CREDENTIAL|KEY$", re.IGNORECASE)
_PASSWORD_IN_URL = re.compile(r"://[^/:\s]*:([^/\s]+)@")


@dataclass
class StackRun:
    order: RunRequest
    api: KubeClient
    folder: Path
    """The same for every run of the Stack, since a program may put its own path into an input."""
    sandbox: bool
    on_plan: Callable[[Stack, Plan], None]
    listener: Listener
    stop: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self._object, self._spec = self.order.stack, self.order.stack.spec
        self._report = RunReport(self.order.run, RunOutcome.SOURCE_FAILED)
        """The report to send if the current stage fails."""
        self._stored_plan: Object = {}
        self._omissions = OmittedFiles(self.folder)
        # The program inherits the environment, and has no use for these.
        self._git_secret, copies = _take_variables(GIT_PREFIX), _take_variables(SECRET_COPY_PREFIX)
        # The Git user's name is often the owner's, and so a part of many names that are no secret.
        git = [text for key, text in self._git_secret.items() if key != "username"]
        self._secrets = _secrets_among([*git, *copies.values()])
        self._redactor = Redactor()
        self._redactor.learn(self._secrets)

    async def execute(self) -> RunReport:
        """Do the run, and publish its report. It raises only if it can't publish that."""
        try:
            project = await self._open_project()
            stack = await asyncio.to_thread(self._open_stack, project)
            try:
                await self._work(stack)
            finally:
                await stack.close()
        except LockedError as error:
            self._update_report(outcome=RunOutcome.LOCKED, message=error.diagnostic.message)
        except StackdeckError as error:
            self._update_report(message=_text(error.diagnostic))
        except Exception as error:
            _log.debug("the run failed", exc_info=error)
            self._update_report(message=f"{type(error).__name__}: {error}")
        await publish_report(self.api, self._object, self._report, self._stored_plan)
        return self._report

    def _update_report(self, outcome: RunOutcome | None = None, **texts: str) -> None:
        for name in texts.keys() & {"message", "warnings", "drift"}:
            texts[name] = self._redactor.mask(texts[name])
        self._report = replace(self._report, outcome=outcome or self._report.outcome, **texts)

    def _log_line(self, line: str) -> None:
        _log.info("%s", self._redactor.mask(line))

    # Opening

    async def _open_project(self) -> OpenProject:
        state = self._object.status["state"] if self._object.is_deleted else {}
        try:
            folder = await asyncio.to_thread(self._fetch)
            self._update_report(RunOutcome.PLAN_FAILED)
            self._choose_backend(state.get("backend"), await asyncio.to_thread(load_project, folder))
            project = await asyncio.to_thread(OpenProject, folder, sandbox=self.sandbox)
            if state and project.project.name != state["project"]:
                raise StackdeckError(f'the source now holds the project "{project.project.name}"')
            await install_dependencies(project.project, self._log_line, advise=False)
        except StackdeckError as error:
            if not state:
                raise
            # A project often leaves the repository in the same commit as its Stack.
            self._log_line(f"destroying from the state alone: {error}")
            self._update_report(RunOutcome.PLAN_FAILED)
            (folder := self._clear_source()).mkdir()
            (folder / "Pulumi.yaml").write_bytes(dump_json({"name": state["project"], "runtime": "python"}))
            self._choose_backend(state.get("backend"), None)
            project = await asyncio.to_thread(OpenProject, folder, sandbox=self.sandbox)
        return project

    def _choose_backend(self, recorded: str | None, project: Project | None) -> None:
        """Put the backend of the last update, or else the spec's, before the project's. Neither has a password."""
        named = self._spec.get("backend")
        if backend := recorded or named:
            # An update of the spec's backend never used the project's password, which would override PGPASSWORD.
            os.environ["PULUMI_BACKEND_URL"] = with_known_password(
                backend, None if backend == named else project
            )
            self._redactor.learn(_secrets_among([]))

    def _clear_source(self) -> Path:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.folder / "source")
        return self.folder / "source"

    def _fetch(self) -> Path:
        source = self._clear_source()
        if "source" in self._spec:
            self._update_report(
                revision=checkout.clone(self._spec["source"]["git"], self._git_secret, source)
            )
            self._omissions = find_omissions(source.resolve(), is_artifact=False)
        elif artifact := self.order.artifact:
            self._update_report(revision=checkout.unpack(artifact, source))
            label = (
                '{kind} "{name}"'.format_map(self._spec["sourceRef"]) if artifact.default_exclusions else ""
            )
            self._omissions = find_omissions(source.resolve(), label, is_artifact=True)
        else:
            raise StackdeckError("the source has no artifact")
        return checkout.project_folder(source, self._spec["path"])

    def _open_stack(self, project: OpenProject) -> Stack:
        name, backend = self._spec["stack"], project.backend_url
        if backend.startswith(f"file://{self.folder.resolve()}"):
            raise StackdeckError(
                "the project keeps its state in its own folder, which every run recreates",
                hint="Set spec.backend.",
            )
        if self._object.is_deleted:
            name = self._object.status["state"]["stack"]
        override_config(project.project, name, self._spec.get("config", {}))
        # A deletion doesn't create the stack: a lost state must not look like one with nothing to destroy.
        if not self._object.is_deleted:
            project.ensure_stack(name)
        self._update_report(project=project.project.name, stack=name, backend=backend)
        return project.open(name, self._secrets)

    # Working

    async def _work(self, stack: Stack) -> None:
        is_destroy, approval = self._object.is_deleted, self._spec.get("approvePlan", "")
        await self._recover(stack)
        plan = await self._plan(stack, Request(Kind.DESTROY) if is_destroy else Request(refresh=True))
        if not plan.has_work:
            outcome = RunOutcome.UNCHANGED
        elif is_destroy or (
            approval in (AUTO, plans.plan_id(plan)) and not plans.refused_losses(plan, self._spec)
        ):
            await self._apply(stack, plan, may_go_beyond=approval == AUTO)
            outcome = RunOutcome.APPLIED
        else:
            return await self._store_pending(stack, plan)
        if not is_destroy and "writeOutputsToSecret" in self._spec:
            self._update_report(RunOutcome.OUTPUTS_FAILED)
            snapshot = await asyncio.to_thread(stack.snapshot, reveal=True)
            await publish_outputs(self.api, self._object, snapshot.outputs)
        return self._update_report(RunOutcome.DESTROYED if is_destroy else outcome)

    async def _recover(self, stack: Stack) -> None:
        found = await stack.examine()
        if not found.needed:
            return
        if undecided := await stack.recover({}):
            self._update_report(RunOutcome.NEEDS_RECOVERY)
            names = ", ".join(each.record.urn.label for each in undecided)
            raise StackdeckError(
                f"an update was interrupted, and it is unknown whether it created {names}",
                hint="Decide that with `stackdeck recover`.",
            )
        if move := found.move:
            outcome = "finished" if move.can_finish else "given up"
            what = f"the move of resources from {move.source} to {move.destination} was {outcome}"
        else:
            what = f"{found.completed} operations had ended, and {len(found.interrupted)} had not"
        self._update_report(recovered=what)

    async def _plan(self, stack: Stack, request: Request) -> Plan:
        plan = await stack.preview(request)
        if not plan.errors and plan.has_work and plan.has_secrets and await stack.ensure_key():
            plan = await stack.preview(request)
        if request.kind is Kind.UPDATE:
            await self._require_complete_source(plan)
        self.on_plan(stack, plan)
        if plan.errors:
            raise StackdeckError("\n".join(map(_text, plan.errors)))
        if plan.has_work and request.refresh:
            self._update_report(
                drift=plans.drifted(plan, await asyncio.to_thread(stack.snapshot, reveal=True))
            )
        return plan

    async def _require_complete_source(self, plan: Plan) -> None:
        project = checkout.project_folder(self._omissions.root, self._spec["path"])
        is_first = not self._object.status.get("state")
        try:
            await asyncio.to_thread(self._omissions.require_complete, plan, project, is_first=is_first)
        except StackdeckError:
            self._update_report(RunOutcome.SOURCE_FAILED)
            raise

    async def _store_pending(self, stack: Stack, plan: Plan) -> None:
        self._stored_plan = await asyncio.to_thread(
            lambda: plans.keep(stack.dump_plan(plan), self._report, stack.project)
        )
        warnings = "\n".join(each.headline for each in plan.diagnostics if each.severity is Severity.WARNING)
        self._update_report(
            RunOutcome.PENDING, plan=plans.plan_id(plan), summary=plans.summary(plan), warnings=warnings
        )
        self._update_report(data_loss="\n".join(plans.refused_losses(plan, self._spec)))

    async def _apply(self, stack: Stack, plan: Plan, *, may_go_beyond: bool) -> None:
        """Apply the plan. As with `--yes` and `--plan`, only `auto` allows a step that no preview could show."""

        async def allow(step: Step) -> bool:
            return True

        if self.stop.is_set():
            raise StackdeckError("the run was stopped before its update")
        self._update_report(RunOutcome.UPDATE_FAILED, plan=plans.plan_id(plan), summary=plans.summary(plan))
        await publish_report(self.api, self._object, replace(self._report, outcome=RunOutcome.APPLYING), {})
        message = f"{self._report.plan} of the Stack {self._object.label} {self._report.revision}".strip()
        controls = Controls(
            self.stop, allow if may_go_beyond else None, may_lose_data=plans.allowed_losses(plan, self._spec)
        )
        result = await stack.apply(plan, self.listener, controls, message)
        with suppress(StackdeckError):
            await asyncio.to_thread(plans.discard, self._report, stack.project)
        if not result.update.succeeded:
            raise StackdeckError("\n".join(_text(each) for each in result.diagnostics if each.is_error))


def _take_variables(prefix: str) -> dict[str, str]:
    """Remove the variables with this prefix from the environment, and return them without the prefix."""
    names = [name for name in os.environ if name.startswith(prefix)]
    return {name.removeprefix(prefix): os.environ.pop(name) for name in names}


def _secrets_among(from_secrets: list[str]) -> list[Value]:
    """Return `from_secrets`, and whatever in the environment looks like a credential, as secrets."""
    named = (text for name, text in os.environ.items() if _SECRET_NAME.search(name))
    in_urls = (found for text in os.environ.values() for found in _PASSWORD_IN_URL.findall(text))
    return [Secret(text) for text in (*from_secrets, *named, *in_urls)]


def _text(diagnostic: Diagnostic) -> str:
    return f"{diagnostic.headline}\n{diagnostic.hint}".strip()
