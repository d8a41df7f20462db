import pytest

from engine.model.errors import StackdeckError
from engine.project.guarding import guard_reason, is_guarded


@pytest.mark.parametrize(
    ("value", "expected"), [("true", True), ('"true"', True), ("false", False), ('"false"', False)]
)
def test_the_guard_is_a_boolean_or_its_text(shop, value, expected):
    project = shop(f"config:\n  stackdeck:guarded: {value}\n  shop:key: {{secure: unreadable}}\n")
    assert is_guarded(project, "dev") is expected
    assert guard_reason(project, "dev") == ("shop/dev is guarded." if expected else "")
    assert not is_guarded(project, "other")


@pytest.mark.parametrize("value", ["ture", "1", "", "[true]", "{secure: abc}"])
def test_any_other_value_is_an_error_and_counts_as_guarded(shop, value):
    project = shop(f"config:\n  stackdeck:guarded: {value}\n")
    with pytest.raises(StackdeckError, match="must be true or false"):
        is_guarded(project, "dev")
    assert "treated as guarded, since its config has an error (Pulumi.dev.yaml:2" in guard_reason(
        project, "dev"
    )
