"""One deployment of the test site: a database, and any number of processes on it."""

import json
import os
import signal
import sqlite3
import sys
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from tests.site import settings as defaults
from tests.support.process import Port, Process, output_of
from tests.support.templates import copy_template

ROOT = Path(__file__).parents[2]
SERVERS = {
    "daphne": "daphne -v 0 -b 127.0.0.1 -p {port} tests.site.asgi:application",
    "uvicorn": "uvicorn --log-level warning --host 127.0.0.1 --port {port} tests.site.asgi:application",
    "gunicorn": "gunicorn --worker-class uvicorn_worker.UvicornWorker --no-control-socket --bind 127.0.0.1:{port} "
    "tests.site.asgi:application",
    "gunicorn-wsgi": "gunicorn --no-control-socket --bind 127.0.0.1:{port} tests.site.wsgi:application",
    "uwsgi": "tests.site.uwsgi --master --die-on-term --http-socket 127.0.0.1:{port} --module tests.site.wsgi",
    "runserver": "django runserver --noreload --skip-checks 127.0.0.1:{port}",
}
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"chat_scopes": {"level": "DEBUG"}},
}


class Server(Process):
    def __init__(self, program, flags, log, **options):
        self.reservation = Port()
        self.port = self.reservation.number
        self.url = f"http://127.0.0.1:{self.port}"
        module, *arguments = SERVERS[program].format(port=self.port).split()
        super().__init__([sys.executable, "-m", module, *flags, *arguments], log, **options)
        if program.startswith(("gunicorn", "uwsgi")):  # Killing the master would leave its workers behind.
            self.stop_signal = signal.SIGTERM

    def ready(self):
        return self.reservation.answers()

    def close(self):
        super().close()
        self.reservation.release()


class Worker(Process):
    def __init__(self, concurrency, pool, log, **options):
        command = f"-m celery -A tests.site.celery worker --pool {pool} --concurrency {concurrency} --loglevel INFO"
        quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        super().__init__([sys.executable, *command.split(), *quiet], log, **options)
        self.launches = 0
        if pool == "prefork":  # A cold shutdown, which also ends the children.
            self.stop_signal = signal.SIGQUIT

    def launch(self):
        self.launches = self.log.count(" ready.") + 1 if self.log_file.exists() else 1
        return super().launch()

    def ready(self):
        return self.log.count(" ready.") >= self.launches


class Site:
    """`chat` is merged into CHAT_SCOPES and `settings` into the rest; a process may override either again."""

    def __init__(self, folder, provider, *, database=None, redis=None, broker=None, chat=None, settings=None, env=None):
        self.folder, self.database, self.env, self.processes = Path(folder), database, env or {}, []
        sqlite = defaults.DATABASES["default"] | {"NAME": str(self.folder / "site.sqlite3"), "TEST": {}}
        self.settings = {
            "DATABASES": {"default": database.create() if database else sqlite},
            "PROVIDER_URL": provider.url,
            "LOGGING": LOGGING,
            "CHAT_SCOPES": {"UPKEEP": True},
        }
        if redis:
            layer = {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [redis.url]}}
            self.settings["CHANNEL_LAYERS"] = {"default": layer}
        if broker:
            self.settings["CELERY_BROKER_URL"] = broker.url
            self.settings["CHAT_SCOPES"]["RUNNER"] = "celery"
        self.settings = self.changed(chat, settings)
        # A new site with the usual apps copies its tables from the first such site of the run.
        if "INSTALLED_APPS" in self.settings or Path(sqlite["NAME"]).exists():
            self.migrate()
        elif database:
            database.fill(self.database_name, self.migrate)
        else:
            copy_template("site", self.folder, lambda folder: self.migrate(NAME=str(folder / "site.sqlite3")))

    def migrate(self, **database):
        self.manage("migrate", "--skip-checks", "-v0", settings={"DATABASES": {"default": database}})

    @property
    def database_name(self):
        return self.settings["DATABASES"]["default"]["NAME"]

    def changed(self, chat, settings):
        return defaults.merged(self.settings, {"CHAT_SCOPES": chat or {}, **(settings or {})})

    def options(self, chat=None, settings=None):
        env = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "tests.site.settings",
            "PYTHONPATH": str(ROOT),
            "PYTHONUNBUFFERED": "1",
            "PYTHONDONTWRITEBYTECODE": "",  # Compiling every library at every start would triple its cost.
            "TEST_SITE": json.dumps(self.changed(chat, settings)),
            "C_FORCE_ROOT": "1",
            **self.env,
        }
        return {"env": env, "cwd": self.folder}

    def manage(self, *arguments, chat=None, settings=None):
        return output_of([sys.executable, "-m", "django", *arguments], 180, **self.options(chat, settings))

    def execute(self, sql):
        if self.database:
            return self.database.query(sql, self.database_name)
        with closing(sqlite3.connect(self.database_name, timeout=20, isolation_level=None)) as connection:
            return connection.execute(sql).fetchall()

    @contextmanager
    def write_lock(self):
        """Hold SQLite's one write lock, so that the site's processes can read but not write."""
        with closing(sqlite3.connect(self.database_name, timeout=20)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield

    def pause_between_writes(self, process):
        """A process that was paused while it held SQLite's write lock would block every other."""
        with nullcontext() if self.database else self.write_lock():
            process.pause()

    def server(self, program="daphne", *, flags=(), chat=None, settings=None, wait=True):
        return self.adopt(Server(program, flags, self.next_log(program), **self.options(chat, settings)), wait)

    def worker(self, concurrency=50, *, pool="threads", chat=None, settings=None, wait=True):
        return self.adopt(Worker(concurrency, pool, self.next_log("worker"), **self.options(chat, settings)), wait)

    def beat(self, *, settings=None):
        command = [sys.executable, "-m", "celery", "-A", "tests.site.celery", "beat"]
        return self.adopt(Process(command, self.next_log("beat"), **self.options(settings=settings)), wait=False)

    def next_log(self, name):
        return self.folder / f"{len(self.processes)}-{name}.log"

    def adopt(self, process, wait):
        self.processes.append(process)
        return process.start() if wait else process.launch()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.processes:
            process.close()
