import pytest

from trimbed.openvino.check.runner import Worker
from trimbed.openvino.registry import HANDLERS


@pytest.fixture(scope="session")
def worker():
    with Worker() as started:
        yield started


@pytest.fixture(autouse=True)
def handlers_restored():
    before = dict(HANDLERS)
    yield
    HANDLERS.clear()
    HANDLERS.update(before)
