"""Several processes on one listening socket. One that dies is replaced."""

from __future__ import annotations

import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from scrimp.core.errors import ScrimpError
from scrimp.gateway.logs import log_as_json

log = logging.getLogger(__name__)

METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # that library reads it as it is imported
_CANNOT_START = 78
_POLL_SECONDS = 0.2
_RESTART_SECONDS = 1

Work = Callable[[socket.socket], None]


def supervise(work: Work, listener: socket.socket, count: int) -> None:
    """Returns after SIGTERM or SIGINT, once every worker has finished its replies. `work` must pickle."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with tempfile.TemporaryDirectory(prefix="scrimp-metrics-") as folder:
        os.environ[METRICS_FOLDER] = folder
        workers = [_start(work, listener) for _ in range(count)]
        try:
            while not stop.is_set():
                if wait([worker.sentinel for worker in workers], _POLL_SECONDS):
                    time.sleep(_RESTART_SECONDS)
                    workers = [one if stop.is_set() else _kept(one, work, listener) for one in workers]
        finally:
            listener.close()  # so that a new connection is refused, and goes to another replica
            for worker in multiprocessing.active_children():
                worker.terminate()
            for worker in multiprocessing.active_children():
                worker.join()


def _kept(worker: BaseProcess, work: Work, listener: socket.socket) -> BaseProcess:
    from prometheus_client.multiprocess import mark_process_dead

    if worker.is_alive():
        return worker
    if worker.exitcode == _CANNOT_START:
        raise ScrimpError("a worker cannot start; the log above says why")
    log.warning("worker %s ended with status %s, and is replaced", worker.pid, worker.exitcode)
    mark_process_dead(worker.pid)  # type: ignore[no-untyped-call]
    return _start(work, listener)


def _start(work: Work, listener: socket.socket) -> BaseProcess:
    worker = multiprocessing.get_context("spawn").Process(target=_be_a_worker, args=(work, listener))
    worker.start()
    return worker


def _be_a_worker(work: Work, listener: socket.socket) -> None:
    log_as_json()
    threading.Thread(target=_stop_if_orphaned, daemon=True).start()
    try:
        with suppress(KeyboardInterrupt):
            work(listener)
    except ScrimpError as error:
        log.error("%s", error)
        sys.exit(_CANNOT_START)


def _stop_if_orphaned() -> None:
    if supervisor := multiprocessing.parent_process():
        supervisor.join()
        os.kill(os.getpid(), signal.SIGTERM)
