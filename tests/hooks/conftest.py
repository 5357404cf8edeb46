import pytest

from tests.support.hook import Hook


@pytest.fixture
def hook(tmp_path):
    return Hook(tmp_path / "it's a $pröfile", tmp_path / "state.json")
