"""Sends a prompt from each kind of process that ends without Python's exit hooks. Run it with Redis's address."""

import multiprocessing
import os
import sys

import django
from django.db import transaction


def send(prompt):
    django.setup()  # For a process that was spawned.
    from django.contrib.auth.models import User

    from chat_scopes import service
    from tests.site.workshop.models import Notebook

    user, notebook = User.objects.create(username=prompt), Notebook.objects.create()
    notebook.members.add(user)
    service.send(user, prompt, scope=notebook)


async def echo(context):
    yield context.prompt


def send_in_a_transaction(prompt):
    with transaction.atomic():
        send(prompt)


def main(redis_url):
    from redis import Redis
    from rq import Queue, SpawnWorker, Worker

    from tests.site.workshop import jobs  # Neither RQ nor a spawned process can import `__main__`'s functions.

    django.setup()
    if not os.fork():
        send("fork")
        os._exit(0)
    os.wait()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(jobs.send, ["pool"])
    queue = Queue("chat", connection=Redis.from_url(redis_url))

    def work(worker_class):
        worker = worker_class([queue], connection=queue.connection)
        worker.subscribe = lambda: None  # Its thread that listens for commands can take a minute to end.
        worker.work(burst=True)

    queue.enqueue(jobs.send, "rq-spawn")
    work(SpawnWorker)
    queue.enqueue(jobs.send, "rq")
    queue.enqueue(jobs.send_in_a_transaction, "rq-atomic")
    work(Worker)
    assert queue.failed_job_registry.count == 0


if __name__ == "__main__":
    main(sys.argv[1])
