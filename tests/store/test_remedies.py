"""What helps after each kind of database error."""

import psycopg
import pytest
from psycopg_pool import PoolTimeout

from runwire.store.remedies import OVERLOADS, Remedy, remedy_for

CODES = {
    Remedy.WAIT: "25P03 40000 40001 40003 40P01 53000 53100 53300 55006 55P03 72000",
    Remedy.RECONNECT: "08000 08003 08006 08P01 25006 26000 42P05 57P01 57P02 57P03 57P04 57P05",
    Remedy.FAIL: (
        "0A000 22001 22021 23503 23505 25P02 25P04 40002 42501 42P01 53200 53400 54000 54001 "
        "55000 57014 58P01 P0001 XX000 XX001"
    ),
}


def error_with(code):
    return psycopg.errors.lookup(code)()


@pytest.mark.parametrize(
    ("code", "remedy"), [(code, remedy) for remedy in CODES for code in CODES[remedy].split()]
)
def test_an_error_from_the_server_goes_by_its_code(code, remedy):
    assert remedy_for(error_with(code)) is remedy


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        (psycopg.OperationalError("server closed the connection unexpectedly"), Remedy.RECONNECT),
        (psycopg.errors.ConnectionTimeout(), Remedy.RECONNECT),
        (PoolTimeout(), Remedy.WAIT),
        (psycopg.DataError("text fields cannot contain NUL"), Remedy.FAIL),
        (psycopg.ProgrammingError("cannot adapt type"), Remedy.FAIL),
        (ValueError(), Remedy.FAIL),
    ],
)
def test_an_error_with_no_code_goes_by_its_type(error, remedy):
    assert remedy_for(error) is remedy


def test_only_timeouts_and_want_of_memory_may_be_the_fault_of_a_busy_server():
    failing = CODES[Remedy.FAIL].split()

    overloads = [code for code in failing if isinstance(error_with(code), OVERLOADS)]

    assert overloads == ["25P04", "53200", "57014"]
