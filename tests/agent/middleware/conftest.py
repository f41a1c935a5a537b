import pytest

from .support import Driver


@pytest.fixture(params=["sync", "async"])
def run(request):
    return Driver(request.param == "sync")
