"""Python programs, each run forked from a parent that has the SDK imported already."""
