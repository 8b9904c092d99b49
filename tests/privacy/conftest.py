from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.retention import purge


@pytest.fixture
def purge_all():
    """Purges as of a day on which every run is too old, and no audit entry is."""
    return lambda **options: purge(now=timezone.now() + timedelta(91), **options)
