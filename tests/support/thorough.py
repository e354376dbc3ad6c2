"""Cases that `make test-all` runs and `make test` leaves out, to stay quick.

They are further variants and larger counts of tests that `make test` has too.
"""

import pytest


def thorough(*values):
    return pytest.param(*values, marks=pytest.mark.thorough)
