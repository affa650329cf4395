"""The real proxy, in a process of its own."""

import http.client
import json
import os
import re
import subprocess
import tempfile
import time
from contextlib import closing
from typing import NamedTuple

from scrimp.store.store import Store
from support.command import SCRIMP, clean_environment, scrimp

SHORTENING = ("--apply", "codec", "--recovery", "shell")


class Answer(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Proxy:
    def __init__(self, home, upstream, *options, env=None):
        self.home, self.upstream, self.options = home, upstream, options
        self._env = clean_environment(**{"TYPESAFE_API_KEY": "", **(env or {})})
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it outlives each process

    def __enter__(self):
        command = [
            *SCRIMP,
            "up",
            "--port",
            "0",
            "--home",
            self.home,
            *(
                ["--upstream", self.upstream] if self.upstream else []
            ),  # else `env` names one for each provider
            *self.options,
        ]
        said, deadline = len(self.log), time.monotonic() + 120
        self.process = subprocess.Popen(command, stderr=self._log, env=self._env)
        while not (address := re.search(r"http://[\d.]+:(\d+)", self.log[said:])):
            assert self.process.poll() is None and time.monotonic() < deadline, self.log
            time.sleep(0.02)
        self.url, self.port = address[0], int(address[1])
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(60)

    def restart(self, *options, kill=False):
        """With other options, if any are given."""
        if kill:
            self.process.kill()
        self.__exit__()
        self.options = options or self.options
        self.__enter__()

    @property
    def log(self):
        """Read without seeking: the proxy shares the file's offset, and would write over what is there."""
        return os.pread(self._log.fileno(), 1 << 26, 0).decode(errors="replace")

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120))

    def request(self, method, path, body=None, headers=None):
        body = json.dumps(body).encode() if isinstance(body, dict | list) else body
        with self.connect() as connection:
            connection.request(method, path, body, {"content-type": "application/json", **(headers or {})})
            reply = connection.getresponse()
            return Answer(
                reply.status, {name.lower(): value for name, value in reply.getheaders()}, reply.read()
            )

    def post(self, path, body, headers=None):
        return self.request("POST", path, body, headers)

    def exchanges(self):
        """The ledger, once all that has been answered is in it."""
        self.request("DELETE", "/run/none")
        with closing(Store(self.home)) as store:
            return list(store.ledger.exchanges("local"))

    def decisions(self, kind):
        self.request("DELETE", "/run/none")
        with closing(Store(self.home)) as store:
            return store.decisions.since("local", 0, kind, limit=10**6)

    def expand(self, reference, *options):
        done = scrimp("expand", reference, *options, "--home", self.home, text=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="surrogatepass")


def ref_in(envelope):
    return re.search(r"r\d{15}", envelope)[0]
