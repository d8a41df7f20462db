"""What is refused before a provider is looked for."""

import pytest

from engine.api.project import OpenProject
from engine.model.errors import StackdeckError
from tests.e2e.terraform.helpers import configure, write
from tests.e2e.terraform.installing.helpers import PET, RANDOM, find, write_file
from tests.support.terraform import offer


@pytest.mark.parametrize(
    ("source", "constraint", "expected"),
    [
        ("random", "latest", "not a version constraint"),
        ("random", "^3.0", "not a version constraint"),
        ("random", "3.9.0,", "not a version constraint"),
        ("../random", "", "not a provider's source"),
        ("a/b/c/d", "", "not a provider's source"),
    ],
)
def test_a_bad_source_or_constraint_is_refused_before_any_request(
    registry, root, source, constraint, expected
):
    with pytest.raises(StackdeckError, match=expected):
        find(root, constraint, source)

    assert registry.asked == {}


def test_a_missing_extra_says_how_to_install_it(shop, tmp_path):
    write(shop, PET)
    write_file(tmp_path / "hiding/sitecustomize.py", b"import sys\nsys.modules['msgpack'] = None")

    said = shop.run("preview", status=1, env={"PYTHONPATH": str(tmp_path / "hiding")}).stderr

    assert "needs Stackdeck's extra `terraform`: msgpack is missing" in said
    assert "'.[terraform]'" in said


@pytest.mark.parametrize(
    ("name", "source", "refused"),
    [
        ("local", "", "local"),
        ("random", "someone/random", "someone/random"),
        ("random", "", ""),
        ("random", RANDOM, ""),
    ],
)
async def test_the_sandbox_runs_only_providers_that_reach_nothing(shop, registry, name, source, refused):
    offer("local", "random")
    configure(shop, **{name: {"source": source or name}})
    write(shop, PET if name == "random" else 'tf("local_file", "note", filename="note.txt", content="x")')
    stack = OpenProject(shop.folder, sandbox=True).open("dev")
    try:
        plan = await stack.preview()
    finally:
        await stack.close()

    said = [each.message.partition(", and ")[2] for each in plan.errors]
    assert said == ([f'the provider "{refused}" could reach anything'] if refused else [])
    assert registry.asked == {}
