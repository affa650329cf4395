"""Two proxies on one store, killed at random moments of a request, and started again with other settings."""

import http.client
import re
import signal
import threading
import time
from collections import Counter

_FAILURE = re.compile(r"failed|Traceback|reported by|unrecorded|is lost")
SETTINGS = (
    *[("--apply", "safe", "--recovery", "shell")] * 3,
    ("--apply", "safe,keepalive", "--recovery", "shell", "--store-bodies"),
    ("--apply", "codec", "--recovery", "none"),
    ("--recovery", "shell"),
)


class Killer:
    def __init__(self, random, provider, proxies):
        self.random, self.provider, self.proxies = random, provider, proxies
        self.kills = Counter()  # by how far the request had come
        self._seconds = 0.05  # that a request takes, lately

    def problems(self):
        return [line for proxy in self.proxies for line in proxy.log.splitlines() if _FAILURE.search(line)]

    def post(self, path, body, headers):
        proxy, arrived = self.random.choice(self.proxies), len(self.provider.requests)
        if self.random.random() < 0.65:
            started = time.monotonic()
            answer = proxy.post(path, body, headers)
            self._seconds += (time.monotonic() - started - self._seconds) / 5
            return answer
        timer = threading.Timer(self.random.uniform(0, self._seconds), proxy.end, [signal.SIGKILL])
        timer.start()
        try:
            answer = proxy.post(path, body, headers)
        except (OSError, http.client.HTTPException):
            answer = None
        timer.join()
        proxy.restart(*self.random.choice(SETTINGS))
        was_sent = len(self.provider.requests) > arrived
        self.kills["after the reply" if answer else "after sending" if was_sent else "before sending"] += 1
        return answer
