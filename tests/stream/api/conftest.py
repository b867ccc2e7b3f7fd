import pytest

from tests.support.analytics import make_world


@pytest.fixture
def world(tmp_path):
    """Two complete days, from Monday 3 June 2024, in a folder whose name needs escaping in URIs and globs."""
    return make_world(tmp_path / "st[a]te's #1%")
