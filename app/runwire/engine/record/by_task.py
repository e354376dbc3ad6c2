"""Finding what belongs to one task, without a look at what a thousand others have."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


class ByTask(Generic[Key]):
    """A task's path has the ids of the tasks around it and its own, each after a slash."""

    def __init__(self) -> None:
        self._paths: dict[Key, str] = {}
        self._within = defaultdict[str, dict[Key, None]](dict)

    def add(self, path: str, key: Key) -> None:
        self.discard(key)
        self._paths[key] = path
        for outer in _paths_around(path):
            self._within[outer][key] = None

    def discard(self, key: Key) -> None:
        if key in self._paths:
            for outer in _paths_around(self._paths.pop(key)):
                del self._within[outer][key]
                if not self._within[outer]:
                    del self._within[outer]

    def within(self, path: str) -> list[Key]:
        """Give the keys of a task and of those inside it, oldest first. `""` is for no task."""
        return list(self._within.get(path, ()))


def _paths_around(path: str) -> list[str]:
    paths = [path]
    while path := path.rpartition("/")[0]:
        paths.append(path)
    return paths
