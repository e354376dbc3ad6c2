"""Which host is taken for the primary. `faults/test_failover.py` has real ones."""

import pytest
from psycopg.conninfo import conninfo_to_dict

from runwire.store.primary import choose, split_hosts


@pytest.mark.parametrize(
    ("primaries", "chosen"),
    [
        pytest.param({"old": 2}, "old", id="nothing has changed"),
        pytest.param({}, "old", id="none answers"),
        pytest.param({"new": 3}, "new", id="the standby is promoted"),
        pytest.param({"old": 2, "new": 3}, "new", id="the old primary does not know"),
        pytest.param({"older": 1}, "old", id="only one that was replaced answers"),
        pytest.param({"twin": 2, "old": 2}, "old", id="two lead to one server"),
        pytest.param({"twin": 2}, "twin", id="one of those two is down"),
    ],
)
def test_the_newest_timeline_wins_and_a_tie_changes_nothing(primaries, chosen):
    assert choose("old", 2, primaries) == chosen


@pytest.mark.parametrize(
    ("url", "addresses"),
    [
        ("postgresql://ann@a/shop", [("a", None)]),
        ("user=ann dbname=shop", [(None, None)]),
        ("postgresql://ann@a:1,b:2/shop", [("a", "1"), ("b", "2")]),
        ("postgresql://ann@a,[::1]:2/shop", [("a", ""), ("::1", "2")]),
        ("user=ann dbname=shop host=a,/run/b port=1", [("a", "1"), ("/run/b", "1")]),
    ],
)
def test_each_host_gets_its_port_and_all_other_options(url, addresses):
    hosts = [conninfo_to_dict(host) for host in split_hosts(url)]

    assert [(host.get("host"), host.get("port")) for host in hosts] == addresses
    assert {(host["user"], host["dbname"]) for host in hosts} == {("ann", "shop")}


@pytest.mark.parametrize(
    ("url", "addresses"),
    [
        ("dbname=shop", [("a", "1"), ("b", "2")]),
        ("host=c,d", [("c", "1"), ("d", "2")]),
        ("host=c port=3", [("c", "3")]),
        ("service=shop", [(None, None)]),
    ],
)
def test_the_environment_may_list_the_hosts_or_the_ports(monkeypatch, url, addresses):
    monkeypatch.setenv("PGHOST", "a,b")
    monkeypatch.setenv("PGPORT", "1,2")

    hosts = [conninfo_to_dict(host) for host in split_hosts(url)]

    assert [(host.get("host"), host.get("port")) for host in hosts] == addresses
