"""The expected hashes were computed by Pulumi's Go SDK, v3.281.0."""

import hashlib
import io
import tarfile
import zipfile

import pytest

PRELUDE = "from pulumi import AssetArchive, FileArchive, FileAsset, StringAsset as text\n"


def hash_of(harness, expression):
    return harness.run(f"{PRELUDE}pulumi.export('it', {expression})").exports["it"]["hash"]


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ("", "5f70bf18a086007016e948b04aed3b82103a36bea41755b6cddfaf10ace3c6ef"),
        (
            "'b.txt': text('two'), 'a.txt': text('one')",
            "a08460047ebc623defef1231c9ae594ad6b8a13ec0bddb5ff8d29e50d4a4020f",
        ),
        (
            "'folder/' * 20 + 'f.txt': text('x')",
            "4b4e896787108c15c722c92d0d50a3bf875157d04af66a03f4c8ece3ec89c6d4",
        ),
        (
            "'folder/' * 50 + 'f.txt': text('x')",
            "7141012d69aeda51656107e57b91e55c592cf909f95d20e782dff371e81ec190",
        ),
        ("'n' * 120: text('x')", "4edae971477175b68bfaae1bff7876eca066f070f2da55c367628310f36632bb"),
        ("'docs/café.txt': text('x')", "e3aac8d81acc7d28a291d16e1bf93102c62875dd7e7ef26bc4dad13f3a3b5084"),
        (
            "'.': (inner := AssetArchive({'a.txt': text('inner')})), 'a.txt': text('outer'), 'sub': inner",
            "d2f4ad6498efad329a206a133aef0306452f063b7ab1781af4ddb8208910a881",
        ),
    ],
)
def test_an_archive_has_pulumis_hash(harness, members, expected):
    assert hash_of(harness, f"AssetArchive({{{members}}})") == expected


def test_a_folder_has_pulumis_hash_and_its_files_count_as_sources(harness):
    for name, content in {"index.html": "<p>", "css/a.css": "p{}", "css.map": "m", ".pulumi/x": "m"}.items():
        harness.write(f"site/{name}", content)
    (harness.folder / "site/link").symlink_to("css")

    recorded = harness.run(f"{PRELUDE}k8s.core.v1.ConfigMap('a', data={{'site': FileArchive('site')}})")

    archive = recorded.goals["a"].inputs["data"]["site"]
    assert archive["hash"] == "385a3e3fe990015195665bd0a6711c8fb0f29d3dd454bfbaa89ac281d05e7d42"
    assert {"site/", "site/css/", "site/css/a.css"} <= recorded.result.sources.keys()


def test_a_packed_file_is_hashed_as_it_is_or_unpacked_inside_another_archive(harness):
    with zipfile.ZipFile(harness.folder / "in.zip", "w") as packed:
        for name, content in ("z.txt", "last"), ("d/", ""), ("d/a.txt", "first"):
            packed.writestr(name, content)
    with tarfile.open(harness.folder / "in.tgz", "w:gz") as packed:
        for name, content in ("./z.txt", b"last"), ("d/a.txt", b"first"):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            packed.addfile(member, io.BytesIO(content))

    for name in "in.zip", "in.tgz":
        whole = hashlib.sha256((harness.folder / name).read_bytes()).hexdigest()
        assert hash_of(harness, f"FileArchive('{name}')") == hash_of(harness, f"FileAsset('{name}')") == whole
        nested = hash_of(harness, f"AssetArchive({{'lib': FileArchive('{name}')}})")
        assert nested == "e5e4475d9c7a713d4c34d9fd0a43f4f4de626698fe15ee371acd790073a0ce25"


@pytest.mark.parametrize(
    ("expression", "refusal"),
    [
        ("FileAsset('absent.txt')", "can't read the asset absent.txt: No such file or directory"),
        ("FileArchive('absent')", "can't read the asset absent: No such file or directory"),
        ("FileArchive('__main__.py')", "the archive __main__.py is neither a folder nor a zip or tar file"),
        ("AssetArchive({'a': FileArchive('bad.zip')})", "the archive bad.zip is damaged"),
    ],
)
def test_an_asset_that_cannot_be_read_is_named_on_its_resource(harness, expression, refusal):
    harness.write("bad.zip", "not a zip")

    goal = harness.run(f"{PRELUDE}k8s.core.v1.ConfigMap('a', data={{'it': {expression}}})").goals["a"]

    assert (goal.refusal, goal.location.line) == (refusal, 4)
