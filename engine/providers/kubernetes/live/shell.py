"""The kubectl command that opens a shell in a container."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from engine.kube.kubeconfig import kubeconfig_files
from engine.kube.settings import KubeSettings
from engine.model.errors import StackdeckError

_BEST_SHELL = "command -v bash >/dev/null && exec bash || exec sh"


@contextmanager
def shell_command(
    settings: KubeSettings, context: str, namespace: str, pod: str, container: str
) -> Iterator[list[str]]:
    """Yield the command. It uses the provider's kubeconfig and context, whatever kubectl's current one is."""
    folders = [os.environ.get("STACKDECK_TOOLS"), os.environ.get("PATH", os.defpath)]
    kubectl = shutil.which("kubectl", path=os.pathsep.join(filter(None, folders)))
    if kubectl is None:
        raise StackdeckError("a shell needs kubectl, which is not installed", hint="Put it on your PATH.")
    with ExitStack() as cleanup:
        files = [str(path) for path in kubeconfig_files(settings)]
        if not files:
            private = cleanup.enter_context(tempfile.NamedTemporaryFile("w", prefix="kubeconfig-"))
            private.write(settings.kubeconfig)
            private.flush()
            files = [private.name]
        # Inside a pod there may be no kubeconfig, and so no context.
        choice = [f"--context={context}"] if any(map(os.path.exists, files)) else []
        choice += [f"--cluster={settings.cluster}"] if settings.cluster else []
        # Only the variable takes a list of files.
        yield [
            *("env", f"KUBECONFIG={os.pathsep.join(files)}", kubectl, *choice, "exec", "-it"),
            *(f"--namespace={namespace}", f"--container={container}", pod, "--", "sh", "-c", _BEST_SHELL),
        ]
