import pytest
from django.core.cache import caches

from tests.console.scene import scene_build
from tests.console.support import Member


@pytest.fixture(autouse=True)
def fresh_rate_limits():
    yield
    for cache in caches.all():
        cache.clear()


@pytest.fixture
def member(db):
    return Member("ada", "review")


@pytest.fixture
def owner(db):
    return Member("root", "review", "admin")


@pytest.fixture
def scene(db):
    return scene_build()
