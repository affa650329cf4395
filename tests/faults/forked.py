"""Real proxies that start in a moment: `scrimp up`, forked from a process that has done the imports."""

import json
import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from support.command import clean_environment
from support.proxy import Proxy

_PARENT = """
import gc, json, os, signal, sys, tempfile, time
from pathlib import Path
import alembic.command, scrimp.cli.up, scrimp.gateway.serve
from scrimp.cli.app import main
from scrimp.core.settings import Settings
from scrimp.providers.prices import PriceBook

with tempfile.TemporaryDirectory() as scratch:
    PriceBook(Path(scratch), Settings().pricing).rates("gpt-4o", time.time())
gc.freeze()
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
for line in sys.stdin:
    log, path, arguments = json.loads(line)
    if pid := os.fork():
        print(pid, flush=True)
        continue
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    os.umask(0)
    sys.path += path
    main(arguments)
"""


class Nursery:
    def __enter__(self):
        self._parent = subprocess.Popen(
            [sys.executable, "-c", _PARENT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=clean_environment(TYPESAFE_API_KEY=""),
        )
        return self

    def __exit__(self, *_):
        self._parent.communicate()

    def fork(self, log, path, arguments):
        print(json.dumps([log, path, arguments], default=str), file=self._parent.stdin, flush=True)
        return int(self._parent.stdout.readline())


class Forked(Proxy):
    """It runs under a umask of 0. `plugins` is a folder of installed packages."""

    def __init__(self, nursery, home, upstream, *options, plugins=None):
        self.home, self.upstream, self.options = home, upstream, options
        self._nursery, self._path = nursery, [plugins] if plugins else []
        self._log = tempfile.NamedTemporaryFile("a+")  # noqa: SIM115 - it outlives each process

    def __enter__(self):
        said = len(self.log)
        command = ["up", "--port", "0", "--home", self.home, "--upstream", self.upstream, *self.options]
        self.pid = self._nursery.fork(self._log.name, self._path, command)
        while not (address := re.search(r"http://[\d.]+:(\d+)", self.log[said:])):
            assert self.is_alive, self.log
            time.sleep(0.005)
        self.url, self.port = address[0], int(address[1])
        return self

    def __exit__(self, *_):
        self.end(signal.SIGTERM)

    def restart(self, *options, kill=False):
        self.end(signal.SIGKILL if kill else signal.SIGTERM)
        self.options = options or self.options
        self.__enter__()

    def end(self, how):
        if self.pid:
            with suppress(ProcessLookupError):
                os.kill(self.pid, how)
        while self.is_alive:
            time.sleep(0.005)
        self.pid = None

    @property
    def is_alive(self):
        return Path(f"/proc/{self.pid}").exists()

    def limit(self, kind, most=resource.RLIM_INFINITY):
        resource.prlimit(self.pid, kind, (most, resource.RLIM_INFINITY))

    def megabytes(self, measure):
        """By its name in /proc, such as VmHWM."""
        return int(re.search(rf"{measure}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]) // 1024
