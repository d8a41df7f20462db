"""Encodes a tar member byte for byte as Go does, because Pulumi hashes an archive's tar stream."""

import os
import posixpath

BLOCK = 512

_NAME, _PREFIX = 100, 155


def tar_member(name: str, data: bytes) -> bytes:
    path = os.fsencode(name)
    cut = path.rfind(b"/", 0, _PREFIX + 1)
    if path.isascii() and len(path) <= _NAME:
        return _entry(path, data)
    if path.isascii() and cut > 0 and 0 < len(path) - cut - 1 <= _NAME:
        return _entry(path[cut + 1 :], data, prefix=path[:cut])

    # Any other name goes into an extended header, whose record starts with its own length.
    record = b" path=%s\n" % path
    length = len(record) + len(str(len(record) + len(str(len(record)))))
    folder, file = posixpath.split(path)
    label = _ascii(posixpath.join(folder, b"PaxHeaders.0", file))[:_NAME].rstrip(b"/")
    extended = _entry(label, b"%d%s" % (length, record), kind=b"x")
    short = _ascii(path)[:_NAME]
    return extended + _entry(short[:-1] if short.endswith(b"/") else short, data)


def _ascii(path: bytes) -> bytes:
    return bytes(byte for byte in path if byte < 0x80)


def _entry(name: bytes, data: bytes, *, prefix: bytes = b"", kind: bytes = b"0") -> bytes:
    is_file = kind == b"0"
    before = name.ljust(_NAME, b"\0") + b"%07o\0%07o\0%07o\0%011o\0%011o\0" % (
        0o600 if is_file else 0,
        *(0, 0, len(data), 0),
    )
    devices = b"0000000\0" * 2 if is_file else bytes(16)
    after = kind + bytes(100) + b"ustar\x0000" + bytes(64) + devices + prefix
    checksum = b"%06o\0 " % sum(before + b" " * 8 + after)
    return (before + checksum + after).ljust(BLOCK, b"\0") + data + bytes(-len(data) % BLOCK)
