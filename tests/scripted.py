"""An OpenAI-compatible server on loopback, which answers as a test tells it to."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

GERMAN = {
    "Anna lives in Berlin.": "Anna wohnt in Berlin.",
    "Tom works in Paris.": "Tom arbeitet in Paris.",
    "Maria flew to Oslo.": "Maria flog nach Oslo.",
    "Peter stayed in Madrid.": "Peter blieb in Madrid.",
}
BOTH_WAYS = GERMAN | {german: english for english, german in GERMAN.items()}
HANG, DRIP = object(), object()


class Raw(NamedTuple):
    status: int
    body: object = "It went wrong."
    headers: tuple = ()


def completion(text, finish="stop", model="tiny", **message):
    choice = {"message": {"content": text, **message}, "finish_reason": finish}
    return Raw(200, {"model": model, "choices": [choice]})


def translated(text):
    return BOTH_WAYS.get(text, text)


def answers(bot, requests, route):
    found = {request: reply for some in bot(requests, route) for request, reply in some.items()}
    return [found[request] for request in requests]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(Raw(200, {"data": [{"id": name} for name in self.server.models]}))

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = body["messages"][0]["content"].split("\n\n", 1)[-1]
        server.requests.append({**body, "text": text, "key": self.headers["Authorization"]})
        script = server.script.get(text)
        answer = script.pop(0) if script else server.answer(text)
        if answer is HANG:
            server.closing.wait()
        elif answer is DRIP:
            self.drip()
        else:
            self.send(answer if isinstance(answer, Raw) else completion(answer))

    def drip(self):
        with suppress(OSError):
            self.send_response(200)
            self.end_headers()
            while not self.server.closing.wait(0.02):
                self.wfile.write(b" ")

    def send(self, raw):
        with suppress(OSError):
            self.send_response(raw.status)
            for header in (("Content-Type", "application/json"), *raw.headers):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(raw.body).encode())

    def log_message(self, *_):
        pass


class Scripted(ThreadingHTTPServer):
    """`script` has a text's first answers, and `answer` gives all the others."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.answer, self.models = {}, translated, ["tiny"]
        self.requests, self.closing = [], threading.Event()

    def asked(self):
        return [request["text"] for request in self.requests]


@contextmanager
def serving():
    with Scripted() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
