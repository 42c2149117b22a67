"""Servers for one test, on loopback."""

import contextlib
import http.server
import json
import os
import socket
import subprocess
import threading
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

from support.program import PROGRAM, TIMEOUT_SECONDS

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def get(url):
    with _direct.open(url, timeout=TIMEOUT_SECONDS) as reply:
        return reply.read().decode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(*command, env=None):
    with subprocess.Popen(
        list(map(str, command)), env=os.environ | (env or {}), stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server
        finally:
            server.terminate()


@contextlib.contextmanager
def serving(folder, *options):
    """Yields the URL of `lockstep serve`, without its last slash."""
    with running(PROGRAM, "serve", folder, "--listen", "127.0.0.1:0", *options) as server:
        yield server.stdout.readline().split()[-1].rstrip("/")
    assert server.returncode == 0


@contextlib.contextmanager
def answering(handler, port=0):
    """Yields the URL of an HTTP server, without its last slash."""
    with http.server.HTTPServer(("127.0.0.1", port), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def webhook(statuses=(), port=0):
    """Answers with `statuses`, and from then on with 200. Yields its URL and the bodies that it has taken."""
    answers, taken = iter(statuses), []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            key = "-".join(body[part] for part in ("id", "state") if part in body)
            assert (self.headers["Content-Type"], self.headers["Idempotency-Key"]) == ("application/json", key)
            status = next(answers, 200)
            if status == 200:
                taken.append(body)
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with answering(Handler, port) as url:
        yield f"{url}/hooks/s3cret", taken


def series(text, name=None):
    """The samples of Prometheus's text; or those of one name, which is given without its prefix."""
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return [sample for sample in samples if name is None or sample.name == f"lockstep_{name}"]
