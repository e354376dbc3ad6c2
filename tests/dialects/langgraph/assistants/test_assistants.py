"""Agents as assistants, and saved ones, through the real SDK."""

import ast
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from langgraph_sdk import get_client

from tests.support import docs
from tests.support.sdk_users import OWN, refused, sdk, tag, teammate  # noqa: F401

# ruff: noqa: F811

ODD = "a\0 %_ '\" <b> é"


def seen_by(client, assistant_id, **options):
    return client.runs.wait(None, assistant_id, input={}, **options)["seen"][-1]


def names(found):
    return [one["name"] for one in found]


def test_an_agent_has_the_id_that_langgraph_gives_it(sdk):
    [found] = sdk.assistants.search(graph_id="free", metadata={"created_by": "system"})

    its_id = uuid.uuid5(uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8"), "free")
    assert found["assistant_id"] == str(its_id)
    assert found["description"] == "Takes any context."
    assert sdk.assistants.get("free") == sdk.assistants.get(str(its_id)) == found
    assert [version["version"] for version in sdk.assistants.get_versions("free")] == [1]
    assert seen_by(sdk, str(its_id))["assistant"] == "free"
    with refused(422, "not_served"):
        sdk.assistants.update("free", name="Mine")
    with refused(409, "assistant_exists"):
        sdk.assistants.create("free", assistant_id=str(its_id))


def test_a_run_starts_from_its_assistant(sdk):
    config = {"configurable": {"tone": "warm", "length": 2}, "tags": ["saved"]}
    made = sdk.assistants.create("free", config)
    its_id = made["assistant_id"]

    assert (made["config"], made["context"]) == (config, config["configurable"])
    seen = seen_by(sdk, its_id, context={"length": 3})
    assert seen == seen | {"tone": "warm", "length": 3, "assistant": its_id, "tags": ["saved"]}


def test_versions_are_added_and_chosen(sdk, tag):
    its_id = sdk.assistants.create("free", context={"tone": "warm"}, metadata=tag)["assistant_id"]
    sdk.assistants.update(its_id, name=ODD, metadata={ODD: ODD})
    third = sdk.assistants.update(its_id, context={"length": 2}, description=ODD)

    assert (third["version"], third["name"], third["context"]) == (3, ODD, {"length": 2})
    assert sdk.assistants.search(name="\0 %_", metadata={ODD: ODD}) == [third]
    versions = sdk.assistants.get_versions(its_id, metadata={ODD: ODD}, offset=1)
    assert [version["version"] for version in versions] == [2]
    assert sdk.assistants.set_latest(its_id, 1)["metadata"] == tag
    assert seen_by(sdk, its_id)["tone"] == "warm"
    assert sdk.assistants.update(its_id, graph_id="toned")["version"] == 4
    with refused(404, "version_not_found"):
        sdk.assistants.set_latest(its_id, 5)


def test_changes_at_once_lose_nothing(sdk):
    its_id = str(uuid.uuid4())

    def save(key):
        sdk.assistants.create("free", assistant_id=its_id, if_exists="do_nothing")
        sdk.assistants.update(its_id, metadata={key: 1})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save, "abcd"))

    saved = sdk.assistants.get(its_id)
    assert (saved["version"], saved["metadata"]) == (5, dict.fromkeys("abcd", 1))


def test_a_search_sorts_selects_and_pages(sdk, tag):
    for name in ("b", "C", "a"):
        sdk.assistants.create("free", name=name, metadata=tag)

    first = sdk.assistants.search(metadata=tag, limit=2, response_format="object")
    last = sdk.assistants.search(metadata=tag, offset=int(first["next"]), response_format="object")
    by_name = sdk.assistants.search(metadata=tag, sort_by="name", sort_order="asc", select=["name"])

    assert (names(first["assistants"] + last["assistants"]), last["next"]) == ([*"aCb"], None)
    assert by_name == [{"name": name} for name in "abC"]
    assert sdk.assistants.count(metadata=tag, name="c") == 1
    assert names(sdk.assistants.search(limit=1000))[-4:] == ["made", "closed", "toned", "free"]


@pytest.mark.parametrize(
    ("agent", "given", "status", "code"),
    [
        ("toned", {"context": {"length": 2}}, 403, "context_not_allowed"),
        ("toned", {"config": {"configurable": {"length": 2}}}, 403, "context_not_allowed"),
        ("closed", {"context": {"tone": "warm"}}, 403, "context_not_allowed"),
        ("free", {"context": {"thread_id": "t1"}}, 403, "context_not_allowed"),
        ("free", {"context": {"length": "long"}}, 422, "invalid_context"),
        ("free", {"config": {"callbacks": []}}, 422, "not_served"),
        ("free", {"assistant_id": "mine"}, 422, "invalid_request"),
        ("none", {}, 404, "agent_not_found"),
    ],
)
def test_a_refused_assistant_is_not_saved(sdk, tag, agent, given, status, code):
    with refused(status, code):
        sdk.assistants.create(agent, metadata=tag, **given)
    assert sdk.assistants.count(metadata=tag) == 0


def test_no_change_gets_round_what_an_agent_allows(sdk):
    its_id = sdk.assistants.create("free", context={"length": 2})["assistant_id"]
    with refused(403, "context_not_allowed"):
        sdk.assistants.update(its_id, graph_id="toned")


def test_a_deletion_takes_the_crons_and_if_asked_the_threads(sdk):
    its_id = sdk.assistants.create("free")["assistant_id"]
    sdk.crons.create(its_id, schedule="@yearly")
    own, other = str(uuid.uuid4()), str(uuid.uuid4())
    for thread_id, assistant_id in [(own, its_id), (other, its_id), (other, "free")]:
        sdk.runs.wait(thread_id, assistant_id, input={}, if_not_exists="create")

    found = sdk.threads.search(metadata={"assistant_id": its_id})
    assert [thread["thread_id"] for thread in found] == [own]
    sdk.assistants.delete(its_id, delete_threads=True)

    assert sdk.crons.count(assistant_id=its_id) == 0
    assert len(sdk.runs.list(other)) == 2
    with refused(404, "thread_not_found"):
        sdk.runs.list(own)
    with refused(404, "assistant_not_found"):
        seen_by(sdk, its_id)


def test_a_factory_is_drawn_with_the_assistants_context(sdk):
    its_id = sdk.assistants.create("made", context={"tone": "warm"})["assistant_id"]
    for assistant_id, node in [(its_id, "warm"), ("made", "plain")]:
        assert sdk.assistants.get_graph(assistant_id, xray=True)["nodes"][1]["id"] == node


def test_a_saved_assistant_is_its_owners_and_is_sealed(tuned_teams, teammate):
    ann, bob = teammate(verdicts=OWN), teammate(verdicts=OWN)
    its_id = ann.assistants.create("toned", context={"api_key": "ann's key"})["assistant_id"]

    assert seen_by(ann, its_id)["assistant"] == its_id
    assert (ann.assistants.count(), bob.assistants.count()) == (4, 3)
    with refused(404, "assistant_not_found"):
        seen_by(bob, its_id)
    with refused(409, "assistant_exists"):
        bob.assistants.create("toned", assistant_id=its_id, if_exists="do_nothing")
    with refused(403, "context_not_allowed"):
        ann.assistants.create("toned", context={"length": 2})
    with psycopg.connect(tuned_teams.database) as db:
        records = db.execute("select record from runwire.assistant_versions").fetchall()
    assert records and not any(b"ann's key" in record for (record,) in records)


def test_a_handlers_filter_shares_it_and_a_stamp_stays(teammate):
    ann, bob, outsider = teammate(), teammate(), teammate(team="another")
    made = ann.assistants.create("toned", context={"tone": "warm"}, metadata={"plan": "gold"})
    its_id = made["assistant_id"]

    assert made["metadata"]["plan"] == "free"
    assert made in bob.assistants.search() and made not in outsider.assistants.search()
    assert seen_by(bob, its_id)["tone"] == "warm"
    for changes in ({"plan": "gold"}, {"team": "another"}):
        with refused(403, "forbidden"):
            bob.assistants.update(its_id, metadata=changes)
    with refused(404, "assistant_not_found"):
        outsider.assistants.delete(its_id)
    with refused(403, "forbidden"):
        teammate(verdicts={"assistants.update": False}).assistants.set_latest(its_id, 1)
    teammate(moves_to="another", verdicts={"assistants": True}).assistants.update(its_id, name="a")
    assert outsider.assistants.set_latest(its_id, 1)["metadata"]["team"] == "another"
    outsider.assistants.delete(its_id)


def test_a_user_has_limits_which_a_repeat_does_not_meet(teammate):
    ann = teammate(verdicts=OWN)
    its_id, *_ = [ann.assistants.create("toned")["assistant_id"] for _ in range(3)]
    for name in "abc":
        ann.assistants.update(its_id, name=name)

    with refused(429, "too_many_assistants"):
        ann.assistants.create("toned")
    with refused(429, "too_many_versions"):
        ann.assistants.update(its_id, name="d")
    assert ann.assistants.create("free", assistant_id=its_id, if_exists="do_nothing")["name"] == "c"


def example_under(heading):
    section = docs.read("langgraph-sdk.md").partition(f"\n## {heading}\n")[2]
    code = section.partition("```python\n")[2].partition("```")[0]
    return compile(code, heading, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)


async def test_the_examples_of_the_docs(serve, tmp_path):
    server = serve([f"{docs.write_files(tmp_path, 'context.md')}/greeter.py:greeter"])
    async with get_client(url=f"{server.url}/langgraph") as client:
        for heading in ("Assistants", "Store and crons"):
            await eval(example_under(heading), {"client": client})
