"""Fetches a Stack's source into an empty folder. Every call blocks."""

import hashlib
import os
import shlex
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from engine.gitops.messages import Artifact
from engine.gitops.resource import Object
from engine.model.errors import StackdeckError
from engine.project.git import Repository
from engine.support import downloads
from engine.support.tools import no_progress

_DIGESTS = ("sha256", "sha384", "sha512")
_PROTOCOLS = "https:http:ssh:git:file"
# The values are read from the environment, so that they are never on a command line or taken for code.
_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$STACKDECK_USER" "$STACKDECK_PASSWORD"; }; f'


def clone(git: Object, credentials: Mapping[str, str], folder: Path) -> str:
    """Clone the repository, and return its revision in Flux's format. `credentials` are the keys of the Git Secret."""
    with tempfile.TemporaryDirectory(prefix="stackdeck-") as keys:
        login = _login(git["url"], credentials, Path(keys)) if "secretRef" in git else {}
        repository = Repository(git["url"], {"GIT_ALLOW_PROTOCOL": _PROTOCOLS, **login})
        repository.clone(folder, git.get("branch", ""))
    commit, branch = repository.git("-C", str(folder), "rev-parse", "HEAD", "--abbrev-ref", "HEAD").split()
    return f"{git.get('branch') or branch}@sha1:{commit}"


def _login(url: str, credentials: Mapping[str, str], folder: Path) -> dict[str, str]:
    def file(key: str) -> str:
        (folder / key).touch(0o600)
        (folder / key).write_text("".join(f"{line}\n" for line in credentials[key].splitlines()))
        return str(folder / key)

    if not url.startswith(("https://", "http://")):
        if not credentials.keys() >= {"identity", "known_hosts"}:
            raise StackdeckError("for SSH, the Git Secret needs the keys identity and known_hosts")
        options = "BatchMode=yes", "IdentitiesOnly=yes", "StrictHostKeyChecking=yes"
        command = ["ssh", "-F", os.devnull, "-i", file("identity"), *(f"-o{each}" for each in options)]
        return {"GIT_SSH_COMMAND": shlex.join([*command, f'-oUserKnownHostsFile="{file("known_hosts")}"'])}
    if credentials.keys().isdisjoint({"password", "ca.crt"}):
        raise StackdeckError("for HTTPS, the Git Secret needs the keys username and password, or ca.crt")
    parts = urlsplit(url)
    return {
        "GIT_CONFIG_COUNT": "2",
        # The user's credential helpers must not supply or store the password, and no other server may receive it.
        "GIT_CONFIG_KEY_0": "credential.helper",
        "GIT_CONFIG_VALUE_0": "",
        "GIT_CONFIG_KEY_1": f"credential.{parts.scheme}://{parts.netloc.rpartition('@')[2]}.helper",
        "GIT_CONFIG_VALUE_1": _HELPER,
        "STACKDECK_USER": credentials.get("username", "git").strip(),
        "STACKDECK_PASSWORD": credentials.get("password", "").strip(),
        **({"GIT_SSL_CAINFO": file("ca.crt")} if "ca.crt" in credentials else {}),
    }


def unpack(artifact: Artifact, folder: Path) -> str:
    """Download an artifact, check its digest, and only then unpack it. Return its revision."""
    label, (algorithm, _, wanted) = f"the artifact {artifact.revision}", artifact.digest.partition(":")
    if algorithm not in _DIGESTS:
        raise StackdeckError(f'the digest "{artifact.digest}" of {label} is not one of {", ".join(_DIGESTS)}')
    with tempfile.NamedTemporaryFile(prefix="stackdeck-") as archive:
        try:
            downloads.save(downloads.get(artifact.url), Path(archive.name), label, no_progress)
        except downloads.DOWNLOAD_ERRORS as error:
            raise StackdeckError(f"can't fetch {artifact.url}: {downloads.describe(error)}") from None
        with Path(archive.name).open("rb") as file:
            if hashlib.file_digest(file, algorithm).hexdigest() != wanted:
                raise StackdeckError(f"{label} doesn't have the digest that its source gives")
        downloads.Unpacker(folder, label).extract_tar(Path(archive.name))
        # An empty folder is the only sign that Flux left out its files. The Unpacker has checked the names.
        with tarfile.open(archive.name) as packed:
            for member in filter(tarfile.TarInfo.isdir, packed):
                (folder / member.name).mkdir(parents=True, exist_ok=True)
    return artifact.revision


def project_folder(checkout: Path, path: str) -> Path:
    """Return the project's folder at `path`. A project in a parent folder doesn't count."""
    folder = (checkout / path.lstrip("/")).resolve()
    if not folder.is_relative_to(checkout.resolve()):
        raise StackdeckError(f'the path "{path}" is outside the source')
    if not any((folder / name).is_file() for name in ("Pulumi.yaml", "Pulumi.yml")):
        raise StackdeckError(f'the source has no Pulumi.yaml in "{path}"', hint="Check spec.path.")
    return folder
