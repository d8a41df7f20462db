"""Which version a constraint chooses."""

import re

from engine.providers.terraform.versions import newest
from tests.e2e.terraform.installing.helpers import stub_archive

VERSIONS = ["0.9.0", "1.0.0", "1.0.4", "1.0.10", "1.1.0", "1.10.0", "2.0.0-rc1", "2.0.0", "3.0.0-beta.1"]
CHOICES = {
    ">= 0": "2.0.0",
    "1.0.4": "1.0.4",
    "= 1.1": "1.1.0",
    "~> 1": "1.10.0",
    "~> 1.0": "1.10.0",
    "~> 1.0.4": "1.0.10",
    "~> 0.1": "0.9.0",
    ">= 1.0.0, < 1.10, != 1.1.0": "1.0.10",
    "<= 1.0": "1.0.0",
    "2.0.0-rc1": "2.0.0-rc1",
    "> 2.0.0-rc1": "2.0.0",
    "<= 2.0.0-rc1": "1.10.0",
    "> 2": None,
    "~> 3.0": None,
}


def test_the_newest_version_that_fits_is_chosen():
    assert {each: newest(VERSIONS, each) for each in CHOICES} == CHOICES
    assert newest(VERSIONS, "") == "2.0.0"


def test_opentofu_chooses_the_same_versions(registry, run_tofu):
    for version in VERSIONS:
        registry.publish(version, stub_archive(version))

    chosen = {each: re.search(r'version += "(.*)"', run_tofu(each, "init")) for each in CHOICES}

    assert {each: found and found[1] for each, found in chosen.items()} == CHOICES
