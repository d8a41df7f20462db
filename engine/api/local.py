"""The user's own machine, for a front end: its settings files, installed tools, and attached programs."""

from engine.project.document import YamlNode, parse, read_source
from engine.project.preferences import read_json_file, write_json_file
from engine.support.attached import end_attached
from engine.support.files import write_atomically
from engine.support.home import stackdeck_home
from engine.support.notices import NOTICES
from engine.support.tools import TOOLS, install_tools

__all__ = [
    "NOTICES",
    "TOOLS",
    "YamlNode",
    "end_attached",
    "install_tools",
    "parse",
    "read_json_file",
    "read_source",
    "stackdeck_home",
    "write_atomically",
    "write_json_file",
]
