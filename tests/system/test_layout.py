"""A module's tests are found from its name: `tests/<its package>/test_<module>[_<aspect>].py`."""

from tests.support.server import ROOT

TESTS = ROOT / "tests"
WHOLE_SYSTEM = {"browser", "chaos", "dojo", "faults", "judge", "model", "system", "upgrade"}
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
    assert strays == []
