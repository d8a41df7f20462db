"""A stack's stored state: checkpoint, journal, lock and history, in a local folder or a bucket."""
