"""`stackdeck shim`, which writes the program. tests/e2e/shim runs it."""

import os

import pytest


def test_it_writes_a_program_and_rewrites_its_own(cli, tmp_path):
    file = tmp_path / "new folder/pulumi"

    assert f"export PATH='{file.parent}'" in cli("shim", str(file.parent)).stderr
    assert os.access(file, os.X_OK)

    written = file.read_text()
    file.write_text(written.replace("exec ", "exec /moved"))
    cli("shim", str(file.parent))
    assert file.read_text() == written


@pytest.mark.parametrize("kind", ["file", "folder", "link", "dangling link"])
def test_it_writes_over_nothing_else(cli, tmp_path, kind):
    file, real = tmp_path / "pulumi", tmp_path / "real"
    if kind == "folder":
        file.mkdir()
    elif kind == "file":
        file.write_text("#!/bin/sh\n")
    else:
        file.symlink_to(real)
    if kind == "link":
        real.write_text("#!/bin/sh\n")

    assert "is not Stackdeck's shim" in cli("shim", str(tmp_path), status=1).stderr
    assert not file.is_file() or file.read_text() == "#!/bin/sh\n"


def test_pulumis_words_are_not_in_stackdecks_own_errors(cli):
    assert "no stack named" not in cli("stack", "select", "nope", status=1).stderr
