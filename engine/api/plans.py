"""Pure functions of a plan or a snapshot that a front end needs. Importing this loads no provider."""

from engine.planning import consent, snapshot_edits
from engine.planning.data_loss import losses_in
from engine.planning.parts import part_steps, with_parts

__all__ = ["consent", "losses_in", "part_steps", "snapshot_edits", "with_parts"]
