import pytest

from tests.e2e.kubernetes.scenes import Audit


@pytest.fixture
def audit(sandbox, cluster) -> Audit:
    return Audit(sandbox.log_folder / "audit.log", cluster)
