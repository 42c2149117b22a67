import pytest

from support.dumps import (
    write_dumps,
)
from support.leaks import make_key
from support.program import process


@pytest.fixture(scope="session")
def key(tmp_path_factory):
    return make_key(tmp_path_factory.mktemp("keys") / "key")


@pytest.fixture
def diagnose(tmp_path):
    """Takes dumps by rank, or a path."""

    def diagnose(source, **options):
        path = write_dumps(tmp_path / "job", source) if isinstance(source, dict) else source
        return process(path, out=tmp_path / "out", **options).only_run

    return diagnose
