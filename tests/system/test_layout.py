"""A module's tests are found from its name: `tests/<its package>/test_<module>[_<aspect>].py`."""

import re

from tests.support.server import ROOT

TESTS = ROOT / "tests"
WHOLE_SYSTEM = {
    *("browser", "chaos", "differential", "dojo", "faults"),
    *("judge", "model", "parity", "system", "upgrade"),
}
OTHER_PACKAGES = {"protocol": "protocol/runwire_protocol", "agents": "agents/runwire_agents"}


def is_named_for_its_source(test_file):
    """A test of how a package's modules work together is named for the package."""
    folders = test_file.relative_to(TESTS).parts[:-1]
    if folders and folders[0] in OTHER_PACKAGES:
        package = ROOT.joinpath(OTHER_PACKAGES[folders[0]], *folders[1:])
    else:
        package = ROOT.joinpath("app/runwire", *folders)
    modules = [path.stem for path in package.glob("*.py")]
    modules += [path.parent.name for path in package.glob("*/__init__.py")]
    subject = test_file.stem.removeprefix("test_")
    return bool(modules) and any(
        subject == name or subject.startswith(f"{name}_")
        for name in (*modules, test_file.parent.name)
    )


def test_each_test_file_is_named_for_a_module_or_a_package():
    mirrored = [
        path
        for path in TESTS.rglob("test_*.py")
        if path.relative_to(TESTS).parts[0] not in WHOLE_SYSTEM
    ]

    strays = [str(path.relative_to(ROOT)) for path in mirrored if not is_named_for_its_source(path)]

    assert mirrored
    assert strays == [], "Name each test_<module>[_<aspect>].py, as in test_commands_stop.py."


def rows_of_the_table():
    rows = re.findall(r"^\| (`.*) \| (`.*) \|$", (TESTS / "README.md").read_text(), re.MULTILINE)
    return [[re.findall(r"`([^`]+)`", cell) for cell in row] for row in rows]


def sources_at(pattern):
    """A folder stands for the modules directly in it."""
    top = ROOT if pattern.startswith("protocol/") else ROOT / "app/runwire"
    return set(top.glob(f"{pattern}*.py" if pattern.endswith("/") else f"{pattern}.py"))


def test_the_table_names_only_what_exists():
    rows = rows_of_the_table()

    assert [name for sources, _ in rows for name in sources if not sources_at(name)] == []
    assert [name for _, tests in rows for name in tests if not list(TESTS.glob(name))] == []


def test_each_module_has_tests_under_its_own_name_or_a_row_in_the_table():
    listed = {path for names, _ in rows_of_the_table() for n in names for path in sources_at(n)}
    trees = {ROOT / "app/runwire": TESTS, ROOT / OTHER_PACKAGES["protocol"]: TESTS / "protocol"}

    lost = [
        str(module.relative_to(ROOT))
        for package, tests in trees.items()
        for module in package.rglob("[!_]*.py")
        if module not in listed
        and not list((tests / module.parent.relative_to(package)).glob(f"test_{module.stem}*.py"))
    ]

    assert lost == [], "Write test_<module>.py, or say in tests/README.md what tests the module."
