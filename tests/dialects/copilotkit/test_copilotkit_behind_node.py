"""The docs' lines for CopilotKit's Node runtime, with sign-in."""

from types import SimpleNamespace

import httpx
import pytest

from tests.dialects.copilotkit.node_runtime import node_runtimes
from tests.dialects.copilotkit.test_copilotkit import HELD, Runtime
from tests.support.events import outcome, streamed_text
from tests.support.graphs import targets
from tests.support.postgres import create_database
from tests.support.server import Server
from tests.support.users import SECRET, bearer, new_user
from tests.support.waiting import PATIENCE_SECONDS

pytestmark = pytest.mark.thorough


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    [graph] = [target.replace("chat=", "support=") for target in targets("chat")]
    folder = tmp_path_factory.mktemp("signed")
    with Server([graph], create_database(postgres), folder, jwt_secret=SECRET) as server:
        yield server


@pytest.fixture(scope="module")
def urls(server, tmp_path_factory):
    with node_runtimes(server, tmp_path_factory.mktemp("node")) as urls:
        yield urls


def through(url, caller, single):
    base = url.removesuffix("/copilotkit")
    http = httpx.Client(
        base_url=base, headers=bearer(caller.token), timeout=PATIENCE_SECONDS, trust_env=False
    )
    return Runtime(SimpleNamespace(http=http), single)


@pytest.mark.parametrize("way", ["docs", "single", "client"])
def test_a_disconnect_leaves_a_run_going_and_its_owners_stop_ends_it(server, urls, way):
    with new_user(server) as ann, new_user(server) as bob:
        chat = ann.chat("support")
        anns, bobs = (through(urls[way], who, way == "single") for who in (ann, bob))
        body = chat.body(HELD, tools=[], context=[])
        with anns.stream("run", body, "support"):
            chat.probe.reached("mid")
        if way != "client":
            assert bobs.post("connect", body, "support").status_code == 404
            assert bobs.post("stop", {}, "support", chat.id).status_code == 404
        with anns.stream("connect", body, "support") as reloaded:
            assert chat.view()["status"] == "running"
            assert anns.post("stop", {}, "support", chat.id).json()["stopped"]
            reloaded.finish()
        assert (streamed_text(reloaded.events), outcome(reloaded.events)) == (
            "One two",
            "cancelled",
        )
        assert [run["status"] for run in chat.runs()] == ["cancelled"]
