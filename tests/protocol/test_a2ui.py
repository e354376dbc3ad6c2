"""Which results draw a surface, and in which catalog."""

import json

import pytest

from runwire_protocol import a2ui
from runwire_protocol.messages import CLICK_ID, this_turn, tool_result

ROOT = [{"id": "root", "component": "Text"}]
WHY = {"error": "No root.", "attempts": []}
ARGUMENTS = json.dumps({"surfaceId": "s", "components": ROOT, "data": {"a": 1}})


def created(catalog):
    return {"version": "v0.9", "createSurface": {"surfaceId": "s", "catalogId": catalog}}


def holding(*operations):
    return {"a2ui_operations": list(operations)}


WRITTEN = holding(
    created("pages"),
    {"version": "v0.9", "updateComponents": {"surfaceId": "s", "components": ROOT}},
    {"version": "v0.9", "updateDataModel": {"surfaceId": "s", "path": "/", "value": {"a": 1}}},
)


@pytest.mark.parametrize(
    ("tool", "text", "ok", "content"),
    [
        ("any", json.dumps(holding(created("own"), None)), True, holding(created("own"))),
        ("any", json.dumps(json.dumps(holding(created("own")))), True, holding(created("own"))),
        ("any", json.dumps(holding(created(a2ui.BASIC_CATALOG))), True, holding(created("pages"))),
        ("any", json.dumps(holding()), True, None),
        ("any", "It has no a2ui_operations.", True, None),
        ("any", json.dumps({"code": a2ui.GAVE_UP, **WHY}), True, {"status": "failed", **WHY}),
        ("render_a2ui", "Shown.", True, WRITTEN),
        ("render_a2ui", "Denied.", False, None),
        ("renamed", a2ui.RENDERED, True, WRITTEN),
    ],
)
def test_what_a_result_draws(tool, text, ok, content):
    call = {"id": "c", "type": "function", "function": {"name": tool, "arguments": ARGUMENTS}}
    surface = a2ui.surface_of(call, tool_result("m", "c", text, None, ok), "pages")
    assert (surface and surface["content"]) == content


def test_a_click_starts_a_turn_so_that_no_earlier_result_bears_out_its_claims():
    click = {"id": f"{CLICK_ID}1", "role": "assistant"}
    earlier = [{"id": "1", "role": "user"}, tool_result("2", "c", "Booked.", None, ok=True)]
    assert this_turn([*earlier, click]) == [click]
