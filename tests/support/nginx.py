"""nginx with the configuration that the deployment page prints."""

import signal

from tests.docs.manual import blocks
from tests.support.process import Port, Process, find_program

TEMPORARY = "".join(f"{name}_temp_path {name};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))


class Nginx(Process):
    stop_signal = signal.SIGTERM

    def __init__(self, folder, upstream):
        program = find_program("nginx", "nginx-light")
        self.reservation = Port()
        self.port = self.reservation.number
        self.url = f"http://127.0.0.1:{self.port}"
        (printed,) = blocks("deployment.md", "nginx")
        site = printed.replace("listen 80;", f"listen 127.0.0.1:{self.port};").replace(":8000;", f":{upstream};")
        assert f"{self.port};" in site and f"{upstream};" in site
        main = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}"
        (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {TEMPORARY} {site} }}")
        super().__init__([program, "-e", "stderr", "-p", folder, "-c", "nginx.conf"], folder / "nginx.log")

    def ready(self):
        return self.reservation.answers()

    def close(self):
        super().close()
        self.reservation.release()
