"""The caches that keep a save from parsing and hashing the files that it didn't change."""

import os

from engine.model.values import Secret
from engine.providers.helm.rendering import digest_of
from engine.providers.kubernetes.manifests import files
from engine.providers.kubernetes.manifests.decode import read_documents
from engine.providers.kubernetes.manifests.parse_cache import ParseCache


def test_a_text_is_parsed_once_until_newer_ones_need_its_room():
    cache, parsed = ParseCache(max_bytes=250), []
    for text in "abacab":
        assert cache.get(text, lambda text=text: parsed.append(text) or text * 100) == text * 100

    assert parsed == list("abcb")


def test_a_second_reader_gets_its_own_copy_and_the_same_warnings():
    noted = []
    first, second = (read_documents("a: [no, 1.5]", "it", lambda *each: noted.append(each)) for _ in range(2))

    assert first == second == [{"a": [False, 1.5]}]
    assert first[0] is not second[0]
    assert noted == [(1, "no")] * 2


def test_a_file_is_hashed_again_only_after_a_write_even_one_that_keeps_its_size_and_time(
    tmp_path, monkeypatch
):
    (folder := tmp_path / "chart").mkdir()
    (path := folder / "a").write_text("one")
    hashed, digest, status = [], files.digest, path.stat()
    monkeypatch.setattr(files, "_SETTLED_SECONDS", -60)
    monkeypatch.setattr(files, "digest", lambda name: hashed.append(name) or digest(name))
    before = files.digests_below(folder)
    assert (files.digests_below(folder), hashed.count(str(path))) == (before, 1)

    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_text("two")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert files.digests_below(folder)[str(path)] != before[str(path)]


def test_the_digest_of_values_tells_which_are_secret():
    values = ["x", Secret("x"), Secret("y"), ["secret", "x"], {"value": "x"}, Secret(["x"]), [Secret("x")]]

    assert len({digest_of({"a": each}) for each in values}) == len(values)
