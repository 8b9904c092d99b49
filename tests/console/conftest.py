import pytest
from django.core.cache import cache

from tests.console.support import Member


@pytest.fixture(autouse=True)
def fresh_rate_limits():
    cache.clear()


@pytest.fixture
def member(db):
    return Member("ada", "review")


@pytest.fixture
def owner(db):
    return Member("root", "review", "admin")
