"""Speeds up the SDK by replacing some of its private functions in the running process.

No shortcut depends on the SDK's version number. `python_child.fit` tries each on the SDK that is installed.
"""
