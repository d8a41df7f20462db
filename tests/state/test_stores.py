import errno
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from engine.model.errors import StackdeckError, StoreError
from engine.state.backend import open_store
from engine.support import files

KEY = ".pulumi/stacks/shop/dev.json"


def test_what_is_put_can_be_read_listed_and_deleted(store_url):
    store = open_store(store_url)
    assert (store.get(KEY), store.listing(".pulumi/stacks")) == (None, {})
    for key in (".pulumi/stacks/shop/z.json", KEY, ".pulumi/stacks/shop2/dev.json"):
        store.put(key, key.encode())
    assert store.get(KEY).data == KEY.encode()
    assert list(store.listing(".pulumi/stacks/shop")) == [KEY, ".pulumi/stacks/shop/z.json"]
    store.delete(KEY)
    store.delete(KEY)
    assert store.get(KEY) is None


def test_a_conditional_write_replaces_only_what_was_read(store_url):
    store = open_store(store_url)
    first = store.put_if(KEY, b"1", None)
    assert store.get(KEY).tag == first
    assert store.put_if(KEY, b"other", None) is None
    second = store.put_if(KEY, b"2", first)
    assert store.put_if(KEY, b"stale", first) is None
    assert store.get(KEY).data == b"2"
    store.delete(KEY)
    assert store.put_if(KEY, b"revived", second) is None
    assert store.get(KEY) is None


def test_of_racing_conditional_writes_one_wins(store_url):
    store, start = open_store(store_url), threading.Barrier(8)
    tag = store.put_if(KEY, b"base", None)

    def write(number):
        start.wait()
        return store.put_if(KEY, b"%d" % number, tag)

    with ThreadPoolExecutor(8) as pool:
        [winner] = [number for number, won in enumerate(pool.map(write, range(8))) if won]
    assert store.get(KEY).data == b"%d" % winner


def test_a_log_reads_back_in_order_past_ten_pieces(store_url):
    store = open_store(store_url)
    for index in range(12):
        store.append(".stackdeck/log/a", index, b"%d," % index)
    assert (
        b"".join(store.get(key).data for key in store.listing(".stackdeck/log"))
        == b"0,1,2,3,4,5,6,7,8,9,10,11,"
    )


def test_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    store = open_store(tmp_path.as_uri())
    tag = store.put_if(KEY, b"old", None)

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StoreError, match=r"dev\.json: No space left"):
        store.put_if(KEY, b"new", tag)
    assert store.get(KEY).data == b"old"
    assert list(tmp_path.rglob("*.tmp")) == []


def test_no_rename_crosses_into_a_pulumi_folder_that_may_be_a_volume(tmp_path, monkeypatch):
    renames, rename = [], Path.replace
    monkeypatch.setattr(Path, "replace", lambda old, new: renames.append((old, new)) or rename(old, new))
    store = open_store(tmp_path.as_uri())
    store.put(KEY, b"1")
    store.put(".stackdeck/a", b"1")
    tops = [[path.relative_to(tmp_path).parts[0] for path in pair] for pair in renames]
    assert tops == [[".pulumi", ".pulumi"], [".stackdeck", ".stackdeck"]]


def test_drafts_that_a_crash_left_are_cleared_away_once_they_are_old(tmp_path):
    store = open_store(tmp_path.as_uri())
    store.put(KEY, b"1")
    old, new = tmp_path / ".pulumi/.drafts/old.tmp", tmp_path / ".pulumi/.drafts/new.tmp"
    old.touch()
    new.touch()
    os.utime(old, (0, 0))
    store.put_if(KEY, b"2", store.get(KEY).tag)
    assert (old.exists(), new.exists()) == (False, True)


def test_a_writer_suspended_in_its_turn_blocks_only_that_key_and_not_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "TIMEOUT_SECONDS", 0)
    store = open_store(tmp_path.as_uri())
    tag = store.put_if(KEY, b"1", None)
    [turn] = tmp_path.rglob("*.turn")
    with files.exclusive(turn):
        assert store.put_if(".pulumi/stacks/shop/prod.json", b"1", None)
        with pytest.raises(StoreError, match="stuck or suspended"):
            store.put_if(KEY, b"2", tag)


def test_a_rewritten_file_keeps_its_mode_and_loses_pulumis_checksum(tmp_path):
    store = open_store(tmp_path.as_uri())
    store.put(KEY, b"1")
    (tmp_path / KEY).chmod(0o600)
    (tmp_path / f"{KEY}.attrs").write_text("{}")
    assert list(store.listing(".pulumi/stacks")) == [KEY]
    store.put(KEY, b"2")
    assert (tmp_path / KEY).stat().st_mode & 0o777 == 0o600
    assert not (tmp_path / f"{KEY}.attrs").exists()


def test_an_atomic_write_to_a_pipe_goes_through_it(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        files.write_atomically(pipe, b"through")
        assert reader.read() == b"through"
    assert pipe.is_fifo()


def test_a_home_folder_and_escapes_in_a_file_url_are_resolved(home):
    open_store("file://~/my%20state?no_tmp_dir=true").put(KEY, b"1")
    assert (home / "my state" / KEY).read_bytes() == b"1"


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("consul://bucket", "consul:// is not supported"),
        ("state", "not a backend URL"),
        ("file://[state", "not a backend URL"),
        ("file://~/C#/state", "cut the folder's name short"),
        ("file://~?colour=red", '"colour" is not supported'),
        ("s3://bucket?accelerate=true", '"accelerate" is not supported'),
    ],
)
def test_other_backends_and_options_are_refused_by_name(url, message):
    with pytest.raises(StackdeckError, match=message):
        open_store(url)


@pytest.mark.parametrize("login", ["AKIA:hunter22", "AKIA:hunter22/x", "arn:hunter22"])
def test_a_login_in_an_s3_url_is_refused_and_not_quoted(bucket_url, login):
    with pytest.raises(StackdeckError, match="no login or port") as caught:
        open_store(bucket_url.replace("s3://", f"s3://{login}@"))
    assert "hunter22" not in repr(caught.value.diagnostic)


def test_an_access_points_arn_is_not_taken_for_a_login(bucket_url):
    url = f"s3://arn:aws:s3:us-east-1:123456789012:accesspoint:state?{bucket_url.partition('?')[2]}"
    assert open_store(url).url == url


def test_pulumis_older_and_newer_s3_options_reach_the_same_bucket(bucket_url, s3_endpoint, monkeypatch):
    open_store(bucket_url).put(KEY, b"1")
    place, address = bucket_url.partition("?")[0], s3_endpoint.removeprefix("http://")
    for options in (
        f"endpoint={address}&disableSSL=true&s3ForcePathStyle=true",
        f"endpoint={s3_endpoint}&use_path_style=true&awssdk=v2&request_checksum_calculation=when_required",
    ):
        assert open_store(f"{place}/?region=us-east-1&{options}").get(KEY).data == b"1"


def test_a_missing_bucket_is_an_error_and_never_an_empty_store(bucket_url):
    store = open_store(bucket_url.replace("s3://state-", "s3://absent-"))
    for attempt in (
        lambda: store.get(KEY),
        lambda: store.listing(".pulumi"),
        lambda: store.put_if(KEY, b"", None),
    ):
        with pytest.raises(StoreError, match="NoSuchBucket"):
            attempt()


def test_a_server_that_is_down_is_a_store_error(bucket_url, s3_endpoint, monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda seconds: None)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        store = open_store(bucket_url.replace(s3_endpoint, f"http://127.0.0.1:{deaf.getsockname()[1]}"))
        with pytest.raises(StoreError, match="Could not connect"):
            store.get(KEY)


def test_a_conditional_write_whose_answer_was_lost_still_wins(bucket_url):
    store = open_store(bucket_url)
    store._client.meta.events.register_first(
        "needs-retry.s3.PutObject", lambda attempts, **_: 0 if attempts == 1 else None
    )
    assert store.put_if(KEY, b"mine", None) == store.get(KEY).tag
    assert store.put_if(KEY, b"another's", None) is None
