"""A Hugging Face hub on loopback that serves folders, and a process that knows no other hub."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

FILE = re.compile(r"/(?:datasets/)?(\w[^/]*/[^/]+)/resolve/([^/]+)/(.+)")
API = re.compile(r"/api/\w+/([^/]+/[^/]+)(?:/(revision|tree|paths-info)/([^/]+)/?(.*))?")
COMMANDS = """
import json, sys
from typer.testing import CliRunner
from spacy_codec.cli import make_app

lines = sys.argv[1:]
done = [CliRunner().invoke(make_app(), line.split(), catch_exceptions=False) for line in lines]
print(json.dumps([(each.exit_code, each.output) for each in done]))
"""


def commit_of(branch):
    return hashlib.sha1(branch.encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.server.requests.append(f"{self.command} {self.path}")
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        path = urlsplit(self.path).path
        if not (found := API.fullmatch(path) or FILE.fullmatch(path)):
            return self.send(404)
        if found.re is API:
            name, kind, revision, file = found.groups()
        else:
            kind, (name, revision, file) = "file", found.groups()
        branches = self.server.repositories.get(name, {})
        revision, file = unquote(revision or "main"), unquote(file or "")
        branch = next((x for x in branches if revision in (x, commit_of(x))), None)
        if not branch:
            return self.send(404, error="RevisionNotFound" if branches else "RepoNotFound")
        folder, commit = Path(branches[branch]), commit_of(branch)
        if not (folder / file).exists():
            return self.send(404, commit=commit, error="EntryNotFound")
        if kind == "file":
            return self.send(200, (folder / file).read_bytes(), commit)
        below = (folder / file).rglob("*") if "recursive=t" in self.path.lower() else None
        entries = [
            {"type": "file" if x.is_file() else "directory", "size": x.stat().st_size}
            | {"path": x.relative_to(folder).as_posix(), "oid": commit}
            for x in (below or (folder / file).iterdir())
        ]
        files = [x.relative_to(folder).as_posix() for x in folder.rglob("*") if x.is_file()]
        about = {"id": name, "sha": commit, "siblings": [{"rfilename": x} for x in files]}
        self.send(200, json.dumps(entries if kind in ("tree", "paths-info") else about).encode())

    do_GET = do_HEAD = do_POST = answer

    def send(self, status, body=b"", commit="", error=""):
        self.send_response(status)
        headers = {"X-Repo-Commit": commit, "X-Error-Code": error, "Content-Length": str(len(body))}
        for name, value in (headers | {"ETag": hashlib.sha1(body).hexdigest()}).items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    """`repositories` has, for each name, the folder of each branch."""

    def __init__(self, repositories):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repositories, self.requests = repositories, []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def codec(self, *lines):
        """Run commands in one new process, with an empty cache. Return their codes and outputs."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
        own = {"HF_ENDPOINT": self.url, "HF_HOME": str(Path("hf-home").resolve())}
        own |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
        command = [sys.executable, "-c", COMMANDS, *lines]
        done = subprocess.run(command, env=inherited | own, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


@contextmanager
def serving(repositories):
    with Hub(repositories) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.005,)).start()
        try:
            yield hub
        finally:
            hub.shutdown()
