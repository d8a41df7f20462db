import pytest

from engine.model.record import Snapshot
from engine.secrets.passphrase import Keyring
from engine.secrets.provider import Vault
from engine.state.backend import StoreBackend
from tests.state.samples import PASSPHRASE, ROOT, save


@pytest.fixture(scope="session")
def secrets_provider():
    return Keyring([PASSPHRASE]).create().provider


@pytest.fixture
def keyring():
    return Keyring([PASSPHRASE])


@pytest.fixture
def vault(keyring, secrets_provider):
    return Vault(keyring, secrets_provider)


@pytest.fixture
def state(store_url, vault):
    """The stack shop/dev with only its root, once in a folder and once in a bucket."""
    return save(StoreBackend.open(store_url).stack("shop", "dev"), Snapshot((ROOT,)), vault)


@pytest.fixture
def local(tmp_path, vault):
    """The same, in `tmp_path` alone."""
    return save(StoreBackend.open(tmp_path.as_uri()).stack("shop", "dev"), Snapshot((ROOT,)), vault)
