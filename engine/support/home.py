"""Where Stackdeck and Pulumi keep their own files."""

import os
from pathlib import Path

import platformdirs


def stackdeck_home() -> Path:
    """The folder for the sandbox, downloaded tools, the demo and preferences."""
    if chosen := os.environ.get("STACKDECK_HOME"):
        return Path(chosen).expanduser().absolute()
    return platformdirs.user_data_path("stackdeck", appauthor=False)


def pulumi_home() -> Path:
    """Pulumi's folder. Stackdeck reads its login and selected stack there."""
    return Path(os.environ.get("PULUMI_HOME") or "~/.pulumi").expanduser()
