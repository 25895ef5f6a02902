"""Private PostgreSQL, MariaDB and Redis servers, each on a loopback port with its data in a temporary folder."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

import redis

from tests.support.process import Port, Process, find_program, missing
from tests.support.templates import copy_template
from tests.support.waiting import eventually


class Service(Process):
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="chat-scopes-"))
        self.reservation = Port()
        self.port = self.reservation.number
        super().__init__([], self.folder / "server.log", cwd=self.folder)

    def close(self):
        super().close()
        self.reservation.release()
        shutil.rmtree(self.folder)


class Redis(Service):
    def __init__(self):
        program = find_program("redis-server", "redis-server")
        super().__init__()
        self.command = [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def ready(self):
        return self.reservation.answers()

    def client(self):
        return redis.Redis.from_url(self.url)


class Database(Service):
    def ready(self):
        try:
            return bool(self.query("SELECT 1"))
        except self.driver.OperationalError:
            return False

    def query(self, sql, database=None):
        with closing(self.connect(database)) as connection, connection.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall()) if cursor.description else None

    @contextmanager
    def read_only(self):
        """As in a failover: connections stay, reads work and writes fail."""
        self.set_read_only(True)
        try:
            yield
        finally:
            self.set_read_only(False)

    def create(self):
        """Make an empty database and return its entry for `DATABASES`."""
        name = f"site_{uuid.uuid4().hex[:8]}"
        self.query(f"CREATE DATABASE {name}")
        return {"NAME": name, "HOST": "127.0.0.1", "PORT": self.port, **self.settings}

    def fill(self, name, migrate):
        """Give an empty database the test site's tables. One is migrated in a run, and the others load its dump."""
        migrated = False

        def dump(folder):
            nonlocal migrated
            migrate()
            migrated = True
            (folder / "site.sql").write_bytes(subprocess.check_output([self.dumper, *self.login, name]))

        copy_template(f"site in {type(self).__name__}", self.folder, dump)
        if not migrated:
            sql = (self.folder / "site.sql").read_bytes()
            subprocess.run([*self.shell, *self.login, name], input=sql, stdout=subprocess.DEVNULL, check=True)


class PostgreSQL(Database):
    stop_signal = signal.SIGQUIT  # Immediate shutdown: the next start goes through crash recovery.
    settings = {
        "ENGINE": "django.db.backends.postgresql",
        "USER": "postgres",
        "OPTIONS": {"pool": {"min_size": 2, "max_size": 24, "timeout": 5}},
    }

    def __init__(self):
        if not find_spec("psycopg"):
            missing("psycopg is missing: pip install 'psycopg[binary,pool]'.")
        import psycopg

        self.driver = psycopg
        initdb = Path(find_program("initdb", "postgresql", *Path("/usr/lib/postgresql").glob("*/bin"))).resolve()
        super().__init__()
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self.folder, "nobody")
            self.options["user"] = "nobody"
        arguments = ["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync"]
        subprocess.run([initdb, *arguments], check=True, stdout=subprocess.DEVNULL, **self.options)
        self.command = [initdb.with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port)]
        self.command += ["-F", "-k", "", "-N", "200", "-c", "full_page_writes=off"]
        self.dumper, self.shell = initdb.with_name("pg_dump"), [initdb.with_name("psql"), "-X", "-vON_ERROR_STOP=1"]
        self.login = ["--host=127.0.0.1", f"--port={self.port}", "--username=postgres"]

    def connect(self, database):
        return self.driver.connect(
            host="127.0.0.1", port=self.port, user="postgres", dbname=database or "postgres", autocommit=True
        )

    def set_read_only(self, on):
        self.query(f"ALTER SYSTEM SET default_transaction_read_only = {on}")
        self.query("SELECT pg_reload_conf()")
        eventually(lambda: self.query("SHOW transaction_read_only") == [("on" if on else "off",)])

    def connections(self, database):
        return self.query(f"SELECT count(*) FROM pg_stat_activity WHERE datname = '{database}'")[0][0]


class MariaDB(Database):
    stop_signal = signal.SIGTERM
    settings = {"ENGINE": "django.db.backends.mysql", "USER": "site", "OPTIONS": {"charset": "utf8mb4"}}

    def __init__(self):
        if not find_spec("MySQLdb"):
            missing("mysqlclient is missing: pip install mysqlclient.")
        import MySQLdb

        self.driver = MySQLdb
        install, server = (find_program(name, "mariadb-server") for name in ("mariadb-install-db", "mariadbd"))
        super().__init__()
        common = ["--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=16M"]
        # Syncing each new table to disk would be most of a migration's time.
        common += ["--debug-no-sync", "--innodb-flush-method=nosync", "--skip-innodb-doublewrite"]
        common += ["--skip-innodb-file-per-table", "--skip-innodb-stats-persistent"]
        common += ["--user=root"] if os.geteuid() == 0 else []
        arguments = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run([install, *common, *arguments], check=True, capture_output=True)
        self.command = [
            server,
            *common,
            "--bind-address=127.0.0.1",
            f"--port={self.port}",
            f"--socket={self.folder}/socket",
            "--character-set-server=utf8mb4",
            "--innodb-flush-log-at-trx-commit=2",
            "--default-time-zone=-07:00",  # A lease that mixes the database's clock with UTC shows at once.
        ]
        self.dumper = find_program("mariadb-dump", "mariadb-server")
        self.shell = [find_program("mariadb", "mariadb-server")]
        self.login = ["--no-defaults", "--host=127.0.0.1", f"--port={self.port}", "--user=root"]

    def connect(self, database):
        return self.driver.connect(
            host="127.0.0.1", port=self.port, user="root", database=database or "mysql", autocommit=True
        )

    def set_read_only(self, on):
        self.query(f"SET GLOBAL read_only = {on}")

    def create(self):
        """For a user of its own, since root may write to a server that is read-only."""
        entry = super().create()
        self.query("CREATE USER IF NOT EXISTS site@localhost, site@'127.0.0.1'")
        self.query(f"GRANT ALL ON {entry['NAME']}.* TO site@localhost, site@'127.0.0.1'")
        return entry

    def connections(self, database):
        return self.query(f"SELECT count(*) FROM information_schema.processlist WHERE db = '{database}'")[0][0]
