"""A backend in memory, which can be watched, broken, and put back to how it was at any moment."""

import hashlib

from engine.state.store import Blob


class MemoryStore:
    url = "memory://"

    def __init__(self):
        self.files = {}
        self.before_write = lambda key: None
        self.after_write = lambda key: None

    def get(self, key):
        data = self.files.get(key)
        return None if data is None else Blob(data, hashlib.sha256(data).hexdigest())

    def put(self, key, data):
        self.before_write(key)
        self.files[key] = data
        self.after_write(key)

    def put_if(self, key, data, tag):
        found = self.get(key)
        if (found and found.tag) != tag:
            return None
        self.put(key, data)
        return self.get(key).tag

    def append(self, prefix, index, data):
        self.put(f"{prefix}.log", self.files.get(f"{prefix}.log", b"") + data)

    def delete(self, key):
        self.files.pop(key, None)
        self.after_write(key)

    def listing(self, folder):
        return {key: 0.0 for key in sorted(self.files) if key.startswith(f"{folder}/")}
