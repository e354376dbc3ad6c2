"""A primary and its synchronous standby, which can change places again and again."""

import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

from runwire.store.private.binaries import Account, find_binaries
from tests.faults.services import execute, query
from tests.support.server import free_port
from tests.support.waiting import PATIENCE_SECONDS, wait_until

SHUTDOWN_SIGNALS = {"fast": signal.SIGINT, "immediate": signal.SIGQUIT}


class Host:
    """One server, on a loopback port that stays the same."""

    def __init__(self, folder, binaries, account, fsync):
        self.folder, self.port = folder, free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"postgresql://postgres@{self.address}/postgres"
        self._binaries, self._account, self._fsync = binaries, account, fsync
        self._process, self._frozen = None, []

    def create(self):
        self._run("initdb", "-D", self.folder, "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N")

    def copy(self, primary):
        shutil.rmtree(self.folder, ignore_errors=True)
        self._run("pg_basebackup", "-D", self.folder, "-d", primary.url, "-R", "-N", "-c", "fast")

    def start(self):
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "fsync": self._fsync,
            "wal_retrieve_retry_interval": "100ms",
            "wal_keep_size": "256MB",
        }
        command = [self._binaries / "postgres", "-D", self.folder]
        command += [f"--{name}={value}" for name, value in settings.items()]
        with self.folder.with_suffix(".log").open("ab") as log:
            options = self._account.process_options()
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **options)
        wait_until(self._answers, f"Postgres at {self.address}")

    def stop(self, mode="immediate"):
        """`immediate` makes no checkpoint and waits for no standby, as in a crash."""
        if self._process:
            self._process.send_signal(SHUTDOWN_SIGNALS[mode])
            self.thaw()
            self._process.wait(PATIENCE_SECONDS)

    def freeze(self):
        """The kernel still takes connections and acknowledges data, and nothing answers."""
        postmaster = psutil.Process(self._process.pid)
        postmaster.suspend()
        self._frozen = [postmaster, *postmaster.children()]
        self._signal_frozen(signal.SIGSTOP)

    def thaw(self):
        self._signal_frozen(signal.SIGCONT)
        self._frozen = []

    def configure(self, name, value):
        execute(self.url, f"alter system set {name} = '{value}'", "select pg_reload_conf()")
        wait_until(lambda: query(self.url, f"show {name}") == [(value,)], f"{name} to change")

    def _signal_frozen(self, number):
        for process in self._frozen:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def _run(self, program, *arguments):
        command, options = [self._binaries / program, *arguments], self._account.process_options()
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert done.returncode == 0, done.stderr

    def _answers(self):
        assert self._process.poll() is None, self.folder.with_suffix(".log").read_text()[-2000:]
        with suppress(psycopg.OperationalError):
            return query(self.url, "select 1")
        return False


class Pair:
    """After `promote`, `standby` is the host that was the primary, until `rejoin` makes it one."""

    def __init__(self, fsync="off"):
        # Postgres's account may not be able to enter the folders that pytest makes.
        self.folder, account = Path(tempfile.mkdtemp(prefix="runwire-pair-")), Account.choose(None)
        binaries = find_binaries(account, None, self.folder)
        account.take(self.folder)
        self.hosts = [Host(self.folder / name, binaries, account, fsync) for name in "ab"]
        self.primary, self.standby = self.hosts

    def __enter__(self):
        try:
            self.primary.create()
            self.primary.start()
            self.rejoin()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def stop(self):
        for host in self.hosts:
            host.stop()

    def url(self, database="postgres", hosts=None):
        addresses = ",".join(host.address for host in hosts or self.hosts)
        return f"postgresql://postgres@{addresses}/{database}"

    def promote(self):
        """The new primary commits alone until it has a standby, as under a cluster manager."""
        self.standby.configure("synchronous_standby_names", "")
        assert query(self.standby.url, "select pg_promote()") == [(True,)]
        self.primary, self.standby = self.standby, self.primary

    def split(self):
        """Make the standby a server of its own, which takes writes on the same timeline."""
        self.standby.stop()
        (self.standby.folder / "standby.signal").unlink()
        self.standby.start()
        for host in self.hosts:
            host.configure("synchronous_standby_names", "")

    def rejoin(self):
        self.standby.stop()
        self.standby.copy(self.primary)
        self.standby.start()
        self.wait_in_step("async", "sync")
        self.primary.configure("synchronous_standby_names", "*")
        # The checkpointer is what tells other sessions to wait for the standby.
        execute(self.primary.url, "checkpoint")
        self.wait_in_step("sync")

    def wait_in_step(self, *states):
        """Wait until the standby has all that has been committed so far."""
        [(position,)] = query(self.primary.url, "select pg_current_wal_flush_lsn()::text")
        sql = f"select sync_state from pg_stat_replication where flush_lsn >= '{position}'"
        wait_until(
            lambda: any(state in states for (state,) in query(self.primary.url, sql)),
            "the standby to catch up",
        )

    def waiting_commits(self):
        """Give the process ids of the sessions whose commits wait for the standby."""
        sql = "select pid from pg_stat_activity where wait_event = 'SyncRep'"
        return [pid for (pid,) in query(self.primary.url, sql)]
