"""`runwire probe`, through a real nginx that is set up to have each fault."""

import json

import jwt
import psycopg
import pytest

from tests.support.commands import Command
from tests.support.graphs import targets
from tests.support.nginx import Nginx
from tests.support.postgres import create_database
from tests.support.script import fail, pause, script
from tests.support.server import Server

SECRET = "a secret that is long enough for HS256"
TOKEN = jwt.encode({"sub": "ada"}, SECRET)
SOUND = (
    "proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade;"
    "proxy_set_header Connection $runwire_connection;"
)
GZIP = "gzip on; gzip_types text/event-stream;"
FIXES = {
    "buffering": "proxy_buffering off",
    "compression": "gzip_types",
    "idle timeout": "proxy_read_timeout",
    "HTTP/2": "http2",
    "WebSocket": "Upgrade",
    "resume": "Last-Event-ID",
}


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("probed")
    with Server(targets("chat"), create_database(postgres), folder, jwt_secret=SECRET) as server:
        yield server


@pytest.fixture(scope="module")
def nginx(server):
    nginx, node = Nginx(server.folder), server.url
    nginx.add_shipped("shipped", [server.port, server.port])
    nginx.add("harmless gzip", node, SOUND + GZIP)
    # The inner of two proxies swallows X-Accel-Buffering, so the outer one fills its buffer.
    nginx.add("inner", node, f"{SOUND} chunked_transfer_encoding off;", listen="")
    nginx.add("buffering", nginx.urls["inner"], SOUND)
    nginx.add("compression", node, f"{SOUND} {GZIP} proxy_ignore_headers X-Accel-Buffering;")
    nginx.add("idle timeout", node, f"{SOUND} proxy_read_timeout 2s;")
    nginx.add("HTTP/2", node, SOUND, listen="ssl")
    nginx.add("WebSocket", node, "proxy_http_version 1.1;")
    nginx.add("resume", node, f'{SOUND} proxy_set_header Last-Event-ID "";')
    nginx.add("something else", node, "return 200 'Welcome';")
    nginx.add("redirect", node, f"return 301 {nginx.urls['shipped']}/probe;")
    with nginx:
        yield nginx


@pytest.fixture(scope="module")
def probe(nginx):
    def start(site, *options, token=TOKEN):
        arguments = [nginx.urls.get(site, site), "--cacert", nginx.cacert, "--idle", 0, *options]
        return Command(nginx.folder, "probe", *arguments, token=token)

    return start


@pytest.fixture(scope="module")
def probes(probe):
    """They mostly wait, so they run side by side."""
    slow = script([pause(0.5), "One", pause(0.3), " two"])
    return {
        **{site: probe(site, "--json", "--idle", 3) for site in (*FIXES, "harmless gzip")},
        "shipped": probe("shipped"),
        "agent": probe("shipped", "--json", "--agent", "chat", "--message", slow),
        "failing": probe("shipped", "--agent", "chat", "--message", script(fail())),
    }


def troubles(output):
    findings = json.loads(output)["findings"]
    return {finding["check"]: finding for finding in findings if finding["verdict"] != "ok"}


@pytest.mark.parametrize("fault", FIXES)
def test_it_names_the_fault_and_no_other_with_its_fix(probes, fault):
    code, output = probes[fault].result()

    assert list(troubles(output)) == [fault]
    assert FIXES[fault] in troubles(output)[fault]["fix"]
    assert code == (0 if fault == "HTTP/2" else 1)


def test_compression_that_flushes_is_no_fault(probes):
    code, output = probes["harmless gzip"].result()

    assert (code, troubles(output)) == (0, {})
    assert "gzip" in output


def test_the_shipped_configuration_has_no_fault(probes):
    code, output = probes["shipped"].result()

    assert code == 0
    assert sum(line.startswith("ok ") for line in output.splitlines()) == len(FIXES)
    assert "5 of 5" in output


def test_it_measures_a_real_turn(probes):
    code, output = probes["agent"].result()

    report = json.loads(output)
    assert code == 0
    assert 0 < report["firstByteSeconds"] <= report["firstEventSeconds"] >= 0.5
    assert report["eventGapP95Seconds"] > 0
    assert report["resumeSuccessRate"] == 1


def test_a_turn_that_fails_is_not_measured(probes):
    code, output = probes["failing"].result()

    assert code == 1
    assert "The agent failed" in output


def test_it_leaves_no_thread_behind(probes, server):
    for started in probes.values():
        started.result()

    with psycopg.connect(server.database) as connection:
        assert connection.execute("select id from runwire.threads").fetchall() == []


@pytest.mark.parametrize(
    ("site", "options", "token", "advice"),
    [
        ("shipped", [], "", "Give --token"),
        ("shipped", [], "caf\u00e9", "token"),
        ("shipped", ["--cacert", "nginx.conf"], TOKEN, "--cacert"),
        ("something else", [], TOKEN, "no event stream"),
        ("redirect", [], TOKEN, "a redirect to https://127.0.0.1"),
        ("no address", [], TOKEN, "Give the server's address"),
    ],
    ids=["no token", "odd token", "no certificate", "not Runwire", "redirect", "no URL"],
)
def test_what_cannot_be_probed_gets_one_line(probe, site, options, token, advice):
    code, output = probe(site, "--json", *options, token=token).result()

    assert (code, output.count("\n")) == (1, 1), output
    assert advice in output
