"""The harness's secret check can fail, for each place that it covers."""

import base64
import subprocess
import sys
from pathlib import Path

import pytest

from engine.state.backend import StoreBackend


@pytest.mark.parametrize("prefix", [b"", b"a", b"ab"])
def test_a_secret_in_a_file_is_found_in_base64_too(planted, home, prefix):
    file = home / "leak.json"
    file.write_bytes(base64.b64encode(prefix + planted.new().encode()))

    with pytest.raises(AssertionError, match=r"is in .*leak\.json"):
        planted.check()
    planted.allow(file)


def test_a_write_to_a_store_is_found_after_the_file_is_gone(planted, backend):
    store = StoreBackend.open(backend.as_uri()).stack("shop", "dev").store
    store.put("a/journal", planted.new().encode())
    store.delete("a/journal")

    with pytest.raises(AssertionError, match="is in a write to a/journal"):
        planted.check()


def test_a_commands_output_is_checked_unless_it_was_asked_to_show_secrets(planted, offline_shop):
    offline_shop.stack.set_config("told", "hunter22", secret=True)
    assert "hunter22" in offline_shop.run("config", "--show-secrets").stdout
    planted.check()

    planted.allow(offline_shop.folder)
    offline_shop.stack.set_config("plain", "hunter22")
    offline_shop.run("config")

    with pytest.raises(AssertionError, match="hunter22 is in the output of `config`"):
        planted.check()


def test_a_test_that_leaks_fails_without_asking_for_the_check(tmp_path):
    test = tmp_path / "test_leak.py"
    test.write_text(
        "def test_leak(offline_shop):\n"
        "    offline_shop.stack.set_config('key', 'hunter22', secret=True)\n"
        "    (offline_shop.folder / 'plan.json').write_text('hunter22')\n"
    )
    root = Path(__file__).parents[2]
    command = [sys.executable, "-m", "pytest", "-c", "pyproject.toml", "-p", "tests.conftest", str(test)]

    done = subprocess.run(
        [*command, f"--basetemp={tmp_path / 'inner'}", "-p", "no:cacheprovider"],
        cwd=root,
        capture_output=True,
        text=True,
        check=False,
    )

    assert (done.returncode, "hunter22 is in" in done.stdout) == (1, True), done.stdout + done.stderr
