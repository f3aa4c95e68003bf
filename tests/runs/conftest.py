import pytest
from small_linking import write_task


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "data")
