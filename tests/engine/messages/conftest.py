import pytest

from tests.engine.messages.vendors.mock import EVERY, Vendors

SHAPES = ("by_hand", "functional")


@pytest.fixture(scope="package")
def vendors():
    with Vendors() as vendors, pytest.MonkeyPatch.context() as patch:
        patch.setenv("VENDORS_URL", vendors.url)
        yield vendors


@pytest.fixture(scope="package")
def server(vendors, shared_server):
    targets = [f"{name}=tests.engine.messages.vendors.graphs:{name}" for name in EVERY + SHAPES]
    with shared_server(targets, "vendors") as server:
        yield server
