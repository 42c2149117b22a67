"""The shipped agent, against a mock of a chat endpoint on loopback."""

import contextlib
import http.server
import json
import sys

import pytest

from support.program import LIBRARIES, run
from support.servers import answering

AGENT = LIBRARIES / "agents/openai_agent.py"
KEY = "made-up-key-5521"
SITUATION = json.dumps({"space": [{"key": "tp", "choices": [1, 2]}], "history": []})


def says(text):
    return 200, json.dumps({"choices": [{"message": {"role": "assistant", "content": text}}]})


@contextlib.contextmanager
def endpoint(*replies):
    """Yields its URL and the requests that it has had."""
    left, requests = iter(replies), []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append((self.path, self.headers["Authorization"], json.loads(body or "null")))
            status, text = next(left)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(text.encode())

        def do_GET(self):
            self.do_POST()

    with answering(Handler) as url:
        yield f"{url}/v1/", requests


def ask(url, key=KEY, **options):
    environment = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": key, "no_proxy": "*"}
    return run(sys.executable, AGENT, "--model", "small", env=environment, input=SITUATION, **options)


def test_it_sends_the_situation_the_model_and_the_key():
    with endpoint(says('{"config": {"tp": 2}}')) as (url, requests):
        result = ask(url)
    assert (result.returncode, json.loads(result.stdout)) == (0, {"config": {"tp": 2}})
    ((path, authorization, body),) = requests
    assert (path, authorization, body["model"]) == ("/v1/chat/completions", f"Bearer {KEY}", "small")
    assert body["messages"][-1] == {"role": "user", "content": SITUATION}


@pytest.mark.parametrize(
    ("answer", "proposal"),
    [
        ('Try this:\n```json\n{"config": {"tp": 2}}\n```\nGood luck.', {"config": {"tp": 2}}),
        ('Of {1, 2}, {"config": {"tp": 1}} failed, so {"config": {"tp": 2}}', {"config": {"tp": 2}}),
        ('{"config": {"tp": 2}} should beat {"tp": 1}.', {"config": {"tp": 2}}),
        ('{"mode": "a}b"}', {"mode": "a}b"}),
        ('{"stop": true}', {"stop": True}),
        ("I cannot tell.", None),
        (None, None),
        ("open('ran', 'w') # $(touch ran)", None),
    ],
)
def test_only_an_object_is_taken_from_the_answer(answer, proposal, tmp_path):
    with endpoint(says(answer)) as (url, _):
        result = ask(url, cwd=tmp_path)
    assert (result.returncode, json.loads(result.stdout)) == (0, proposal)
    assert not list(tmp_path.iterdir())


def test_a_busy_endpoint_is_asked_again():
    with endpoint((429, "busy"), says('{"stop": true}')) as (url, requests):
        assert ask(url).returncode == 0
    assert len(requests) == 2


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((401, f"{KEY} is wrong"), "check OPENAI_API_KEY"),
        ((400, f"no such model for {KEY}"), "400: no such model"),
        ((302, ""), "302"),
        ((200, "<html>"), "not a chat completion"),
    ],
)
def test_a_refusal_is_reported_once_and_without_the_key(reply, message):
    with endpoint(reply) as (url, requests):
        result = ask(url)
    assert (result.returncode, result.stdout, len(requests)) == (1, "", 1)
    assert message in result.stderr
    assert KEY not in result.stderr


def test_there_is_no_default_endpoint():
    result = ask("")
    assert result.returncode == 1
    assert "set OPENAI_BASE_URL" in result.stderr
