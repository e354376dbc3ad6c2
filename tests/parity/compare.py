"""Where two answers differ, ids and times aside.

Within a scene, an id of one server stands for one id of the other. So a reference to the wrong
thread, run, checkpoint or message is a difference.
"""

import re
from dataclasses import dataclass
from typing import Any

ABSENT = "<absent>"
_UUID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
_ID = re.compile(rf"lc_run--{_UUID}(?:-\d+)?|{_UUID}")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|\+00:00)")


@dataclass(frozen=True)
class Difference:
    path: str
    """The scene, the label and the keys, with `/` between them."""
    theirs: Any
    ours: Any


class Comparison:
    def __init__(self):
        self._ours_for, self._theirs_for = {}, {}

    def differences(self, path, theirs, ours):
        if isinstance(theirs, dict) and isinstance(ours, dict):
            yield from self._of_objects(path, theirs, ours)
        elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
            for index, pair in enumerate(zip(theirs, ours, strict=True)):
                yield from self.differences(f"{path}/{index}", *pair)
        elif isinstance(theirs, str) and isinstance(ours, str):
            if not self._is_same_text(theirs, ours):
                yield Difference(path, theirs, ours)
        elif theirs != ours or isinstance(theirs, bool) != isinstance(ours, bool):
            yield Difference(path, theirs, ours)

    def _of_objects(self, path, theirs, ours):
        """A key may be an id too."""
        unpaired = dict(ours)
        for key, value in theirs.items():
            paired = next((other for other in unpaired if self._is_same_text(key, other)), None)
            yield from self.differences(f"{path}/{key}", value, unpaired.pop(paired, ABSENT))
        for key, value in unpaired.items():
            yield Difference(f"{path}/{key}", ABSENT, value)

    def _is_same_text(self, theirs, ours):
        if _outline(theirs) != _outline(ours):
            return False
        return all(map(self._pair, _ID.findall(theirs), _ID.findall(ours)))

    def _pair(self, theirs, ours):
        if theirs not in self._ours_for and ours not in self._theirs_for:
            self._ours_for[theirs], self._theirs_for[ours] = ours, theirs
        return self._ours_for.get(theirs) == ours


def _outline(text):
    return _ID.sub("<id>", _TIME.sub("<time>", text))
