"""Servers that run the code of a commit."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.server import ROOT, Server
from tests.upgrade import TARGETS

PACKAGES = {
    "app": "runwire",
    "protocol": "runwire_protocol",
    "agents": "runwire_agents",
    "alembic": "runwire_migrations",
}


def unpack(commit, folder):
    """Put the commit's packages in a new folder, and return it."""
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", commit, *PACKAGES], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


class OldServer(Server):
    """Serves this checkout's graphs with the packages that were unpacked in `code`."""

    forked = False

    def __init__(self, code, database, folder, role="all", **settings):
        super().__init__(TARGETS, database, folder, role, **settings)
        self._code = code

    def launch(self):
        for source, package in PACKAGES.items():
            found = subprocess.check_output(
                [sys.executable, "-c", f"import {package}; print({package}.__path__[0], end='')"],
                cwd=self.folder,
                env=self._environment(),
                text=True,
            )
            assert Path(found) == self._code / source / package, f"{found} is not the old code."
        super().launch()

    def _environment(self):
        paths = [*(self._code / source for source in PACKAGES), ROOT]
        return super()._environment() | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
