"""Runs YAML programs. Each run has a new process of the host, and its errors are shown once it has ended."""

import asyncio
from dataclasses import replace

from engine.model.diagnostic import Diagnostic, Severity
from engine.model.goal import Registrar
from engine.model.values import Secret
from engine.programs.errors import check_options, no_program
from engine.programs.located import Declaring
from engine.programs.program_process import ProgramExit
from engine.programs.runner import Program, ProgramRun, RunResult
from engine.programs.supervision import early_exit_error, report_result
from engine.programs.translation import Translations
from engine.programs.yaml import failure
from engine.programs.yaml.host import HostProcess
from engine.programs.yaml.installing import HostInstaller
from engine.programs.yaml.loader import Loader
from engine.programs.yaml.template import Template
from engine.protocol.messages import resource_pb2
from engine.support.toolchains import entry_file


class YamlRunner:
    def __init__(self) -> None:
        self._translations = Translations()
        self._installer = HostInstaller()
        self._lock = asyncio.Lock()

    async def warm_up(self, program: Program) -> None:
        return

    async def validate(self, program: Program) -> None:
        """Do nothing: the host checks the whole program's types before it declares a resource."""

    async def close(self) -> None:
        await self._installer.close()

    async def run(self, run: ProgramRun, registrar: Registrar) -> RunResult:
        program = run.program
        check_options(program, {"compiler": str})
        if not (entry := entry_file("yaml", program.main)).is_file() and not program.options.get("compiler"):
            raise no_program(entry, program.root)

        def locate(request: Declaring) -> None:
            template.locate(request)
            if isinstance(request, resource_pb2.RegisterResourceRequest):
                # Unlike the Go SDK that it is built on, the host tells a known field from an unknown one beside it.
                request.supportsPartialValues = True
                # It marks a provider's component as custom too.
                request.custom = request.custom and not request.remote

        async with self._lock:
            host = await self._installer.host(lambda text: registrar.report(Diagnostic(Severity.INFO, text)))
            template = await asyncio.to_thread(Template, run)
            run.redactor.learn(list(map(Secret, template.secrets)))
            process = HostProcess(loader := Loader(registrar), locate)
            try:
                result = await process.evaluate(host, run, registrar, self._translations)
            finally:
                await process.close()
            self._translations.end_round()

        said = failure.explain(process.lines, program, loader.failures)
        for each in *template.warnings, *(each for each in said if not each.is_error):
            registrar.report(each)
        errors = [each for each in said if each.is_error] or _problems(process, result, program)
        run_result = report_result(run, registrar, errors, {**template.sources, **result.asset_sources})
        return replace(run_result, may_have_skipped_resources=False)


def _problems(process: HostProcess, result: ProgramExit, program: Program) -> list[Diagnostic]:
    response = process.response
    if result.problem or response is None:
        return [result.problem or early_exit_error(result.status).diagnostic]
    return failure.explain_response(response.error, program) if response.error or response.bail else []
