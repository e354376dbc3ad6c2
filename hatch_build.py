"""Builds the web console into the wheel. Where that cannot be done, the wheel goes without."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGES = ("web/client", "web/console")
OUTPUT = "app/runwire/api/dist"
INSTALL = ("ci", "--include=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund")


class ConsoleHook(BuildHookInterface):
    scratch: tempfile.TemporaryDirectory[str] | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # It serves what `make` builds in place.
            return
        # The work is done in a copy, since `npm ci` deletes a checkout's `node_modules`.
        self.scratch = tempfile.TemporaryDirectory()
        copy = Path(self.scratch.name)
        try:
            for package in PACKAGES:
                _build(Path(self.root, package), copy / package)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(
                f"The console is left out. It needs Node.js 20.19 or later, with npm: {error}"
            )
        else:
            build_data["force_include"][str(copy / OUTPUT)] = "runwire/api/dist"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self.scratch:
            self.scratch.cleanup()


def _build(source: Path, folder: Path) -> None:
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("node_modules", "dist"))
    subprocess.run(["npm", *INSTALL], cwd=folder, check=True)
    subprocess.run(["npm", "run", "build"], cwd=folder, check=True)
