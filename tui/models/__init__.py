"""The workbench's state and behaviour, without its presentation. Nothing here imports Textual."""
