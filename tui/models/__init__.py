"""What the workbench knows and does, apart from how it looks. Nothing here imports Textual."""
