"""The small JSON files in which Stackdeck and Pulumi remember a login or a selected stack."""

import json
from pathlib import Path
from typing import Any

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.support.files import write_atomically


def read_json_file(file: Path) -> dict[str, Any]:
    """Read a JSON object; a missing file is empty. A damaged one is an error: a guess could pick the wrong stack."""
    try:
        content = json.loads(file.read_bytes().strip() or b"{}")
    except FileNotFoundError:
        return {}
    except OSError as error:
        problem = f"can't be read: {error.strerror}"
    except ValueError:
        problem = "is not valid JSON"
    else:
        if isinstance(content, dict):
            return content
        problem = "is not a JSON object"
    raise StackdeckError(f"the file {problem}", hint="Repair or remove it.", location=Location(str(file)))


def write_json_file(file: Path, content: dict[str, Any]) -> None:
    try:
        write_atomically(file, json.dumps(content, indent=2).encode() + b"\n", mode=0o600)
    except OSError as error:
        raise StackdeckError(
            f"the file can't be written: {error.strerror}",
            hint="Set STACKDECK_HOME to a folder that you can write to.",
            location=Location(str(file)),
        ) from None
