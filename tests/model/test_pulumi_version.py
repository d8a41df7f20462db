import pytest

from engine.model import pulumi_version
from engine.model.errors import StackdeckError


@pytest.fixture(autouse=True)
def own_version(monkeypatch):
    monkeypatch.setattr(pulumi_version, "PULUMI_VERSION", "3.20.0")


@pytest.mark.parametrize(
    ("met", "unmet"),
    [
        (">=3.3.0", ">=3.100.0"),
        ("3.20.0", "=3.20.1"),
        ("!3.1.2", "!=3.20.0"),
        (">= 3.0.0 <4.0.0", ">=3.0.0 <3.20.0"),
        ("<3.4.0 || >3.8.0", "<3.4.0 || >3.20.0"),
        (">3.20.0-alpha.1", "<=3.20.0-alpha.1"),
        ("3.x", "3.19.x"),
        ("<=3.x.x", ">3.x"),
    ],
)
def test_a_range_is_met_or_named_in_the_error(met, unmet):
    pulumi_version.require_pulumi_version(met)
    with pytest.raises(StackdeckError, match=r"is required, and Stackdeck stands in for 3\.20\.0"):
        pulumi_version.require_pulumi_version(unmet)


@pytest.mark.parametrize("text", [">=3", "^3.0.0", "latest", ">=3.0.0 ||", " "])
def test_a_malformed_range_is_refused(text):
    with pytest.raises(StackdeckError, match="is not a range"):
        pulumi_version.require_pulumi_version(text)
