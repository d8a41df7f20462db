"""Plain functions from the engine's records to styled lines, shared by the workbench and the command line.

Styles are named for their meaning (`create`, `secret`, `muted`), and a theme gives them colours. Whatever comes
from a user goes through `literal`, and is never parsed as markup.
"""
