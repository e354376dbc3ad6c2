"""Cases that `make test-all` runs and `make test` leaves out, to stay quick.

They are further variants, larger counts, and the slowest installs and faults.
"""

import pytest


def thorough(*values):
    return pytest.param(*values, marks=pytest.mark.thorough)
