"""The private Postgres is shared, outlives no user, and comes back from any kill."""

import os
import signal
import stat
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from runwire.errors import SetupError
from runwire.store.private.home import Home
from runwire.store.private.postgres import private_postgres
from tests.support.waiting import wait_until

pytestmark = pytest.mark.server

OWNER = """
import signal, sys
from pathlib import Path
from runwire.store.private.postgres import private_postgres

signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
with private_postgres(Path(sys.argv[1])) as conninfo:
    print(conninfo, flush=True)
    sys.stdin.read()
"""


def query(conninfo, statement):
    with psycopg.connect(conninfo, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def home_of(data_dir):
    return Home(data_dir / "postgres")


def postmaster_pid(data_dir):
    return int(home_of(data_dir).pid_file.read_text().split()[0])


def watcher_pid(owner):
    listing = subprocess.check_output(["ps", "-Aww", "-o", "ppid=,pid=,args="], text=True)
    rows = [line.split(maxsplit=2) for line in listing.splitlines()]
    [pid] = [pid for parent, pid, args in rows if int(parent) == owner.pid and " -I -S " in args]
    return int(pid)


def wait_stopped(data_dir):
    wait_until(lambda: not home_of(data_dir).is_running(), "Postgres to stop")


@pytest.fixture
def start_owner(tmp_path):
    """Start processes that use the Postgres in `tmp_path` until their input is closed."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(
            subprocess.Popen(
                [sys.executable, "-c", OWNER, tmp_path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        )


def test_it_is_private_durable_and_keeps_its_data_in_any_folder(tmp_path):
    tmp_path.chmod(0o700)
    data_dir = tmp_path / "it's a café" / ("long" * 40)
    with private_postgres(data_dir) as conninfo:
        assert query(conninfo, "show server_encoding") == "UTF8"
        assert query(conninfo, "show fsync") == "on"
        assert query(conninfo, "show listen_addresses") == ""
        sockets = Path(conninfo_to_dict(conninfo)["host"])
        assert stat.S_IMODE(sockets.stat().st_mode) == 0o700
        query(conninfo, "create table kept as select '雪' as word")
    assert not home_of(data_dir).is_running()
    assert not sockets.exists()
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700
    with private_postgres(data_dir) as conninfo:
        assert query(conninfo, "select word from kept") == "雪"


def test_git_ignores_its_files_and_no_others(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / "mine.txt").touch()
    with private_postgres(tmp_path):
        status = subprocess.check_output(["git", "status", "--short"], cwd=tmp_path, text=True)
    assert status == "?? mine.txt\n"


def test_processes_that_start_at_once_share_it_and_the_last_one_stops_it(tmp_path, start_owner):
    owners = [start_owner() for _ in range(3)]
    [conninfo] = {owner.stdout.readline() for owner in owners}
    pid = postmaster_pid(tmp_path)
    for owner in owners:
        assert query(conninfo, "select 1") == 1
        assert postmaster_pid(tmp_path) == pid
        owner.stdin.close()
        assert owner.wait() == 0
    assert not home_of(tmp_path).is_running()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_it_stops_when_its_owner_dies_without_unwinding(tmp_path, start_owner, number):
    owner = start_owner()
    assert query(owner.stdout.readline(), "select 1") == 1
    os.killpg(owner.pid, number)
    assert owner.wait() == -number
    wait_stopped(tmp_path)
    assert not home_of(tmp_path).pid_file.exists()


def test_ctrl_c_in_the_terminal_does_not_reach_it(start_owner):
    owner = start_owner()
    with psycopg.connect(owner.stdout.readline()) as connection:
        backend = connection.info.backend_pid
        assert os.getsid(backend) != os.getsid(owner.pid)
        os.killpg(owner.pid, signal.SIGINT)
        assert owner.stdout.readline() == "interrupted\n"
        assert connection.execute("select pg_backend_pid()").fetchone() == (backend,)


def test_a_server_left_running_is_adopted_and_then_stopped(tmp_path, start_owner):
    owner = start_owner()
    owner.stdout.readline()
    pid = postmaster_pid(tmp_path)
    os.kill(watcher_pid(owner), signal.SIGKILL)
    owner.kill()
    owner.wait()
    with private_postgres(tmp_path) as conninfo:
        assert query(conninfo, "select 1") == 1
        assert postmaster_pid(tmp_path) == pid
    assert not home_of(tmp_path).is_running()


def test_a_killed_server_is_started_again_at_the_same_address(tmp_path):
    with private_postgres(tmp_path) as first:
        query(first, "create table kept as select 7 as number")
        os.kill(postmaster_pid(tmp_path), signal.SIGKILL)
        wait_stopped(tmp_path)
        with private_postgres(tmp_path) as second:
            assert second == first
        assert query(first, "select number from kept") == 7
    assert not home_of(tmp_path).is_running()


@pytest.mark.parametrize(
    ("file", "content", "expected"),
    [
        ("PG_VERSION", "9999", "Found no Postgres 9999, which made this data"),
        ("PG_VERSION", "", "is damaged"),
        ("postgresql.conf", "nonsense = 1", "did not start: configuration file"),
    ],
)
def test_data_that_cannot_be_served_gives_one_line(tmp_path, file, content, expected):
    with private_postgres(tmp_path):
        pass
    (home_of(tmp_path).cluster / file).write_text(content)
    with pytest.raises(SetupError, match=expected) as caught, private_postgres(tmp_path):
        pass
    assert "\n" not in str(caught.value)
    assert not home_of(tmp_path).scratch.exists()


def test_a_data_folder_that_cannot_be_made_gives_one_line(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="RUNWIRE_DATA_DIR"), private_postgres(tmp_path / "file"):
        pass
