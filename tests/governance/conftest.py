import pytest

from tests.governance.support import Desk


@pytest.fixture
def desk(tenant):
    return Desk()
