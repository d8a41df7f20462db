"""A full disk, other encodings, a deleted folder, and a long chain of dependencies."""

import subprocess
from pathlib import Path

import pytest

from tests.support.projects import STACKDECK


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_results_that_could_not_be_written_fail_the_command(offline_shop):
    command = ["sh", "-c", '"$@" >/dev/full', "sh", *STACKDECK, "stack", "export"]
    done = subprocess.run(command, cwd=offline_shop.folder, capture_output=True, text=True, check=False)

    assert (done.returncode, done.stderr) == (1, "error: the output is incomplete: No space left on device\n")


def test_output_in_another_encoding_is_readable_and_a_value_stays_exact(offline_shop):
    offline_shop.write('import os\nos.write(1, b"caf\\xe9\\n")\npulumi.export("city", "東京")')
    narrow = {"PYTHONIOENCODING": "ascii"}

    done = offline_shop.run("up", "--yes", "-f", env=narrow)

    assert "caf" in done.stderr
    assert "city: \\u6771\\u4eac" in done.stdout
    assert offline_shop.run("stack", "output", "city", env=narrow).stdout == "東京\n"


def test_an_error_that_is_not_utf_8_is_spelled_out_in_json(offline_shop):
    offline_shop.write('import os\nraise ValueError(os.fsdecode(b"caf\\xe9"))')

    assert "caf\\\\udce9" in offline_shop.run("preview", "--json", status=1).stdout


def test_a_deleted_working_folder_is_named(tmp_path):
    (folder := tmp_path / "gone").mkdir()
    command = ["sh", "-c", 'rmdir "$PWD"; exec "$@"', "sh", *STACKDECK, "preview"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)

    assert done.returncode == 1
    assert "error: the working folder has been deleted" in done.stderr


async def test_a_chain_of_more_than_1000_dependencies_is_planned_and_a_cycle_is_still_found(offline_shop):
    offline_shop.write(
        """
        needs = []
        for number in range(1100):
            needs = [pulumi.ComponentResource("a:b:Link", str(number), opts=pulumi.ResourceOptions(depends_on=needs))]
        """
    )
    assert len((await offline_shop.preview()).changes) == 1101

    offline_shop.write(
        """
        parent = pulumi.ComponentResource("a:b:Parent", "parent")
        pulumi.ComponentResource("a:b:Child", "child", opts=pulumi.ResourceOptions(parent=parent, depends_on=[parent]))
        """
    )
    assert "circular dependency" in offline_shop.run("preview", status=1).stderr
