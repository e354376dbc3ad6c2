"""Checking what a server sends against its OpenAPI document."""

from jsonschema import Draft202012Validator


def check_described(document, path, response):
    """Check a response's status, media type and JSON. `path` is as the document spells it."""
    answers = document["paths"][path][response.request.method.lower()]["responses"]
    status = "default" if response.is_error else str(response.status_code)
    assert status in answers, f"{path} does not declare the status {status}."
    content = answers[status].get("content", {})
    media_type = response.headers.get("content-type", "").partition(";")[0]
    is_declared = media_type in (content or [""]) or "*/*" in content
    assert is_declared, f"{path} does not declare {media_type!r}."
    if media_type.endswith("json"):
        response.read()
        check_value(document, content[media_type]["schema"], response.json())


def check_value(document, schema, value):
    """An object of Runwire's own may have no field that its schema leaves out."""
    # AG-UI's schemas say that they allow more, and keep that.
    closed = {
        name: {"additionalProperties": False} | described
        for name, described in document["components"]["schemas"].items()
        if "properties" in described
    }
    schemas = document["components"]["schemas"] | closed
    Draft202012Validator(schema | {"components": {"schemas": schemas}}).validate(value)
