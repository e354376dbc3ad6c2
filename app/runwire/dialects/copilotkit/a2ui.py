"""What CopilotKit's A2UI middleware adds to a request, for a page that has no Node runtime."""

from dataclasses import replace

from runwire.dialects.agui.posted import Post
from runwire.dialects.copilotkit.surfaces import HAS_CATALOG
from runwire_protocol import a2ui
from runwire_protocol.frontend import Frontend
from runwire_protocol.values import Json

_RENDER_TOOL: Json = {
    "description": (
        "Show the user an A2UI v0.9 surface. Use only the components of the catalog in your "
        "context. The catalog's id is not yours to give."
    ),
    "parameters": {
        "type": "object",
        "properties": {
            "surfaceId": {"type": "string", "description": "A name for this surface."},
            "components": {
                "type": "array",
                "items": {"type": "object"},
                "description": (
                    "A flat list. Each has an `id`, its type as `component`, and its properties. "
                    'One has the id "root", and names the others by `child` or `children`. '
                    'A button\'s `action` is {"event": {"name": ..., "context": {...}}}.'
                ),
            },
            "data": {
                "type": "object",
                "description": 'The values to which properties refer, as in {"path": "/title"}.',
            },
        },
        "required": ["surfaceId", "components"],
    },
}


def without_middleware(post: Post) -> Post:
    """As in the Node runtime, a page with a catalog offers the render tool, unless it says no."""
    props = post.frontend.get("forwardedProps", {})
    frontend = post.frontend
    if props.get(HAS_CATALOG) is True:
        frontend = frontend | Frontend(forwardedProps={a2ui.INJECTS: True} | props)
    if name := a2ui.injected_tool(frontend):
        others = [tool for tool in frontend.get("tools", ()) if tool["name"] != name]
        frontend = frontend | Frontend(tools=[*others, {"name": name, **_RENDER_TOOL}])
    return replace(post, frontend=frontend, draws_surfaces=True)
