"""`client.store`, through the real SDK."""

import uuid

import pytest

from tests.support.sdk_users import OWN, refused, sdk, teammate  # noqa: F401

# ruff: noqa: F811


def keys(found):
    return [item["key"] for item in found["items"]]


def test_items_are_the_memories_and_are_found_and_paged(sdk, tuned):
    store, top = sdk.store, uuid.uuid4().hex
    for cups, name in enumerate(["ann", "bob", "eve"]):
        store.put_item([top, name], name, {"cups": cups, "odd": "\0%_'"}, ttl=5 + cups)

    assert store.get_item([top, "ann"], "ann")["value"] == {"cups": 0, "odd": "\0%_'"}
    assert tuned.http.get(f"/memories/item?namespace={top}.ann&key=ann").json()["expiresAt"]
    assert keys(store.search_items([top], limit=1, offset=1)) == ["bob"]
    assert keys(store.search_items([top], {"cups": {"$gt": 0}}, limit=10**6)) == ["eve", "bob"]
    assert [item["score"] for item in store.search_items([top], query="a")["items"]] == [None] * 3
    assert store.list_namespaces([top], limit=1, offset=2) == {"namespaces": [[top, "eve"]]}
    assert store.list_namespaces([top], ["bob"], max_depth=1) == {"namespaces": [[top]]}
    store.delete_item([top, "ann"], "ann")
    assert store.get_item([top, "ann"], "ann") is None


@pytest.mark.parametrize(
    ("namespace", "key", "status", "code"),
    [
        ([], "k", 400, "invalid_namespace"),
        (["langgraph"], "k", 400, "invalid_namespace"),
        ([""], "k", 422, "invalid_namespace"),
        (["a"], "\0", 422, "invalid_key"),
    ],
)
def test_a_bad_address_is_refused(sdk, namespace, key, status, code):
    with refused(status, code):
        sdk.store.put_item(namespace, key, {})


def test_a_query_ranks_the_callers_own_by_the_fields_that_are_indexed(teammate):
    ann, bob = teammate(verdicts=OWN), teammate(verdicts=OWN)
    ann.store.put_item(["likes"], "tea", {"text": "tea"})
    ann.store.put_item(["likes"], "jam", {"text": "tea", "title": "jam"}, index=["title"])
    ann.store.put_item(["likes"], "none", {"text": "jam"}, index=False)

    assert keys(ann.store.search_items(["likes"], query="jam")) == ["jam", "tea"]
    assert keys(ann.store.search_items(["likes"], query="jam", offset=1)) == ["tea"]
    assert keys(bob.store.search_items([])) == []
    with refused(403, "forbidden"):
        teammate(verdicts={"store": False}).store.get_item(["likes"], "tea")
