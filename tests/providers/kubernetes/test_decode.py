"""Manifests mean what they mean to kubectl."""

import json
import subprocess

import pytest

from engine.model.errors import StackdeckError
from engine.providers.kubernetes.manifests.decode import read_objects, text_of

HEAD = "apiVersion: example.com/v1\nkind: Toy\nmetadata: {name: a}\n"
OTHER = HEAD.replace("name: a", "name: b")
SCALARS = """y Y yes YES yEs on Off n NO ~ null Null nULL true tRue 0 -0 007 089 0o17 0x1F 0b11 1_000 _1 1e3 1E-2 1. .5
+.5 1.10 1.2.3 -1 +1 22:22 1:2:3.5 2024-01-02 2024-01-02T03:04:05Z = << 9007199254740993 1e400 .e 0x - ."""

SAVED = {
    "scalars": HEAD
    + "spec:\n"
    + "".join(f"  k{n}: [{each}, '{each}']\n" for n, each in enumerate(SCALARS.split()) if each != "-"),
    "keys": HEAD + "spec: {80: a, y: b, 1.5: c, 0x10: d, 'no': e}",
    "tags": HEAD + "spec: {a: !!str 1, b: !!int '2', c: !!binary aGk=, d: !!float 3, e: !mine x}",
    "merges": HEAD + "a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nc: {<<: [*a, *b], z: 3}\nd: {z: 3, <<: *a}",
    "repeated key": HEAD + "spec: {a: 1, a: 2}",
    "empty documents": f"---\n# nothing\n---\n\n---\n{HEAD}--- # the next\n{OTHER}---\n",
    "BOM": f"\ufeff{HEAD}---\n{OTHER}",
    "CRLF": f"{HEAD}text: |\n  one\n  two\n---\n{OTHER}".replace("\n", "\r\n"),
    "blocks": HEAD + 'a: |+\n  x\n\nb: >-\n  one\n  two\nc: "\\t\\u00e9 😀"\n',
    "List": "apiVersion: v1\nkind: List\nitems:\n- " + HEAD.replace("\n", "\n  "),
    "typed list": "apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: a}}]",
    "JSON stream": '{\n\t"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "x": "\\ud83d\\ude00"}'
    * 2,
}


def as_kubectl_reads(path, tools_folder):
    command = [tools_folder / "kubectl", "patch", "--local", "-f", path, "--type=merge", "-p={}", "-o=json"]
    rest, found = subprocess.check_output(command, text=True), []
    while rest := rest.lstrip():
        value, end = json.JSONDecoder().raw_decode(rest)
        found, rest = [*found, value], rest[end:]
    return found


@pytest.mark.parametrize(("name", "encoding"), [*((name, "utf-8") for name in SAVED), ("blocks", "utf-16")])
def test_a_file_is_read_as_kubectl_reads_it(name, encoding, tmp_path, tools_folder):
    (path := tmp_path / "app.yaml").write_bytes(SAVED[name].encode(encoding))

    ours = read_objects(text_of(path.read_bytes(), "app.yaml"), "app.yaml")

    assert ours
    assert json.dumps(ours, sort_keys=True, indent=1) == json.dumps(
        as_kubectl_reads(path, tools_folder), sort_keys=True, indent=1
    )


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        ("kind: [", "app.yaml is not valid YAML at line"),
        ("a: \x00", "not valid YAML"),
        (f"{HEAD}---\nname: a", "document 2 of app.yaml has no apiVersion and kind"),
        ("apiVersion: v1\nkind: List\nitems: [1]", "item 1 of document 1 of app.yaml has no"),
        ("a: &a [*a]", "contains itself"),
        ("a: .inf", "JSON can't hold"),
        ("a: " + "[" * 200 + "]" * 200, "nested too deeply"),
        ("a: " + "[" * 100_000, "nest"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "expands to more",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_manifest_is_refused(text, refusal):
    with pytest.raises(StackdeckError, match=refusal):
        read_objects(text, "app.yaml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a:\n\tb: 1\n", "line 2: .* a tab"), ("```yaml\na: 1\n```\n", "line 1: .* code fence")],
)
def test_a_pasting_mistake_is_named(text, cause):
    with pytest.raises(StackdeckError, match=cause):
        read_objects(text, "app.yaml")
