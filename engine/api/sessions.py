"""Puts a stack's session together from its backend, keys, providers and runner."""

from typing import NamedTuple

from engine.deploy.session import StackSession
from engine.deploy.stack_references import StackReferences
from engine.model.access import Access
from engine.model.redaction import Redactor
from engine.model.references import StackName
from engine.programs.languages import Languages
from engine.programs.python.interpreter import find_interpreter
from engine.programs.runner import Runner
from engine.project.project import Project
from engine.providers.external.environment import ProviderEnvironment
from engine.providers.packages.factory import ProviderFactory
from engine.providers.packages.pool import ProviderPool, built_in
from engine.sandbox import Sandbox, sandbox_passphrase
from engine.secrets.passphrase import Keyring, Prompt, passphrases_from_environment
from engine.state.interface import Backend


def keyrings(*, sandbox: bool, prompt: Prompt | None) -> tuple[Keyring, Keyring]:
    """Return the keyrings for config and for state. They differ only in the sandbox."""
    fallback = sandbox_passphrase() if sandbox else None
    for_config = Keyring(passphrases_from_environment(), prompt, fallback, sandboxed=sandbox)
    return for_config, Keyring([fallback], sandboxed=True) if fallback else for_config


class Shared(NamedTuple):
    """What the projects of a platform have in common: a passphrase is typed once, and an interpreter is reused."""

    keyrings: tuple[Keyring, Keyring]
    runner: Runner


def new_session(
    project: Project,
    backend: Backend,
    name: StackName,
    keys: tuple[Keyring, Keyring],
    *,
    runner: Runner | None,
    sandbox: Sandbox | None,
    may_be_new: bool,
    access: Access,
) -> StackSession:
    """`keys` are those of `keyrings`. Without a `runner`, the session gets its own."""
    config_keys, state_keys = keys
    kubeconfig = sandbox.kubeconfig if sandbox else None
    state = backend.stack(*name)
    state.require_supported()
    references = StackReferences(backend, name.project, state_keys, lambda: not session.uses_key_service)
    environment = {"KUBECONFIG": str(kubeconfig)} if kubeconfig else {}
    provider_environment = ProviderEnvironment(
        project.name,
        project.root,
        project.program_folder,
        lambda: find_interpreter(session.program),
        environment,
        sandboxed=sandbox is not None,
        local_plugins=project.local_plugins,
        may_write_lock_file=access is Access.FULL,
    )
    session: StackSession = StackSession(
        project=project,
        name=state.name.short,
        state=state,
        providers=ProviderPool(
            {
                **built_in(project.root, project.program_folder, kubeconfig),
                "pulumi": lambda _: references,
            },
            ProviderFactory(provider_environment),
        ),
        runner=runner or Languages(),
        config_keys=state.keys(config_keys),
        state_keys=state.keys(state_keys),
        sandboxed=sandbox is not None,
        may_be_new=may_be_new,
        environment=environment,
        access=access,
        secrets=Redactor(hides_code=access < Access.FULL),
    )
    return session
