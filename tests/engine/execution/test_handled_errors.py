"""What an error handler gets on a worker that has taken over."""

import json

import pytest

from runwire.engine.execution.handled_errors import error_from, outline_of


class Declined(ValueError):
    def __init__(self, *, card):
        super().__init__(f"{card} was declined.")


def local_error():
    class Local(KeyError):
        pass

    return Local("key")


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (Declined(card="Visa"), Declined),
        (ConnectionError("It is down."), ConnectionError),
        (RuntimeError({"code": b"5"}), RuntimeError),
        (local_error(), KeyError),
    ],
)
def test_an_error_comes_back_with_its_text_and_the_nearest_class(error, kind):
    again = error_from(json.loads(json.dumps(outline_of(error))))

    assert (type(again), str(again)) == (kind, str(error))


def test_nothing_but_an_error_is_made():
    again = error_from(
        {"classes": [["builtins", "dict"], ["not_loaded", "Error"]], "args": ["No."]}
    )

    assert repr(again) == "Exception('No.')"
