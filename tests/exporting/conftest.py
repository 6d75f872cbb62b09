import pytest

from tests.exporting.pool import awkward_clips


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    return awkward_clips(tmp_path_factory.mktemp("sources"))
