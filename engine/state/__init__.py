"""What a stack remembers: checkpoint, journal, lock and history, in a local folder or a bucket."""
