from django.core import mail
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_started


def test_a_servers_first_request_marks_its_process_but_not_in_tests(threads, client, monkeypatch):
    request_started.send(WSGIHandler)  # As from a live test server.
    monkeypatch.delattr(mail, "outbox")
    client.get("/chat/")  # As from a script.
    assert not threads.is_server
    request_started.send(WSGIHandler)
    assert threads.is_server
