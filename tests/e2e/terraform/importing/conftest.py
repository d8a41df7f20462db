import json
import shutil

import pytest

from tests.e2e.terraform.importing.helpers import SHOP
from tests.support.tofu import Tofu


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    tofu = Tofu(tmp_path_factory.mktemp("shop"), tmp_path_factory.mktemp("tofu"), ["random", "local", "tls"])
    tofu.apply(SHOP)
    return tofu.folder


@pytest.fixture
def state(shop, applied):
    """Copy Terraform's folder into the project, and return the state file."""
    shutil.copytree(applied, shop.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".terraform"))
    return shop.folder / "terraform.tfstate"


@pytest.fixture
def small_state(state):
    """The state file, reduced to the root module's pet and password."""
    document = json.loads(state.read_text())
    kept = [("random_pet", None), ("random_password", None)]
    document["resources"] = [
        each for each in document["resources"] if (each["type"], each.get("module")) in kept
    ]
    document["outputs"] = {}
    state.write_text(json.dumps(document))
    return state
