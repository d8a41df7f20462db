import pytest

from tests.e2e.kubernetes.helpers import Audit


@pytest.fixture
def audit(sandbox, cluster) -> Audit:
    return Audit(sandbox.log_folder / "audit.log", cluster)
