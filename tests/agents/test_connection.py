"""Each launch reaches its provider as its agent would have: by its own web proxy and certificates."""

import base64
import json
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest
from support.proxy import Proxy

from scrimp.core.connection import connection_to
from scrimp.core.runs import Run

PASSWORD = "hush-4f9a"
# On loopback, but not one of the addresses that never go to a web proxy.
ELSEWHERE = "127.0.0.2"


class Recorder(BaseHTTPRequestHandler):
    """Serves as a provider or as an HTTP proxy."""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.seen.append(self.headers)
        self.send_response(200)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Socks(Recorder):
    """Accepts a SOCKS5 connection to an IPv4 address, and then answers in that address's place."""

    def handle(self):
        version, methods = self.rfile.read(2)
        assert version == 5
        self.rfile.read(methods)
        self.wfile.write(b"\x05\x00")
        self.rfile.read(10)
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        super().handle()


@contextmanager
def serving(handler=Recorder, host="127.0.0.1", tls=None):
    with socketserver.ThreadingTCPServer((host, 0), handler) as server:
        server.seen, server.address = [], f"{host}:{server.server_address[1]}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def certificate(folder, name, *protection):
    files = folder / f"{name}.pem", folder / f"{name}.key"
    kind = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={name}"]
    rest = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", files[0], "-keyout", files[1]]
    subprocess.run(["openssl", "req", *kind, *rest, *protection], check=True, capture_output=True)
    return tuple(map(str, files))


def everything_in(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_a_web_proxy_belongs_to_its_launch_and_not_to_the_shared_proxy(new_user):
    with serving() as first, serving() as second, serving(host=ELSEWHERE) as provider:
        upstream = ("--upstream", f"http://{provider.address}")
        new_user.ask(*upstream, HTTP_PROXY=first.address)
        new_user.ask(*upstream, ALL_PROXY=f"http://{second.address}")
        assert [len(server.seen) for server in (first, second, provider)] == [1, 1, 0]
        new_user.ask(*upstream)
        new_user.ask(*upstream, HTTP_PROXY=first.address, NO_PROXY=f"example.test,{ELSEWHERE}")
        assert [len(server.seen) for server in (first, second, provider)] == [1, 1, 2]


def test_a_web_proxy_in_claude_codes_settings_is_used_and_not_asked_for_scrimp(user):
    with serving() as web, serving(host=ELSEWHERE) as provider:
        (user.folder / ".claude").mkdir()
        settings = {"env": {"HTTPS_PROXY": f"http://{web.address}", "NO_PROXY": "example.test"}}
        (user.folder / ".claude/settings.json").write_text(json.dumps(settings))
        act = "ask(); print(open(sys.argv[1].removeprefix('--settings=')).read())"
        done = user.scrimp("run", "claude", "--upstream", f"http://{provider.address}", ACT=act)
    assert (len(web.seen), len(provider.seen)) == (1, 0)
    assert json.loads(done.stdout.splitlines()[0])["env"]["NO_PROXY"] == "example.test,127.0.0.1"


def test_a_project_that_is_not_trusted_does_not_choose_the_web_proxy(user):
    (user.project / ".claude").mkdir()
    (user.project / ".claude/settings.json").write_text('{"env": {"HTTPS_PROXY": "http://127.0.0.1:1"}}')
    done = user.scrimp("run", "claude", "--upstream", "http://127.0.0.1:1")
    assert done.returncode == 1 and "would change the route" in done.stderr


def test_a_project_may_set_variables_that_change_no_route(user):
    (user.project / ".claude").mkdir()
    variables = {"NO_PROXY": "db", "REQUESTS_CA_BUNDLE": "certs/dev.pem"}
    (user.project / ".claude/settings.json").write_text(json.dumps({"env": variables}))
    with serving() as provider:
        assert user.ask("--upstream", f"http://{provider.address}")[0] == 200


@pytest.mark.parametrize("scheme", ["socks5h", "socks"])
def test_a_socks_proxy_is_used(user, scheme):
    with serving(Socks) as socks, serving(host=ELSEWHERE) as provider:
        user.ask("--upstream", f"http://{provider.address}", ALL_PROXY=f"{scheme}://{socks.address}")
    assert (len(socks.seen), len(provider.seen)) == (1, 0)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_web_proxy_that_is_down_is_named_and_not_gone_around(user, scheme):
    with socket.socket() as closed, serving(host=ELSEWHERE) as provider:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        proxy = f"{scheme}://me:{PASSWORD}@{address}"
        status, reply = user.ask("--upstream", f"http://{provider.address}", ALL_PROXY=proxy)
    assert (status, provider.seen) == (502, [])
    assert f"the web proxy {scheme}://{address}" in reply and PASSWORD not in reply


def test_a_password_is_never_stored_and_outlasts_the_proxy(new_user):
    act = f"ask(); kill_proxy_and_ask({str(new_user.home)!r})"
    with serving() as web, serving(host=ELSEWHERE) as provider:
        proxy = f"http://me:{PASSWORD}@{web.address}"
        new_user.scrimp(
            "run", "claude", "--upstream", f"http://{provider.address}", HTTP_PROXY=proxy, ACT=act
        )
    sent = "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()
    assert [headers["proxy-authorization"] for headers in web.seen] == [sent, sent]
    assert not provider.seen and PASSWORD.encode() not in everything_in(new_user.home)


def test_a_run_takes_only_its_own_launchers_secrets():
    def split(proxy):
        return Run(connection=connection_to(["http://a.test"], {"http_proxy": proxy})).split_secrets()

    (stored, own), (_, other) = split("me:one@a.test:1"), split("me:two@b.test:1")
    assert stored.with_secrets(other).connection is None
    assert stored.with_secrets(own).connection.proxy_for("http://a.test/v1") == "http://me:one@a.test:1"


def test_authorities_and_a_client_certificate_belong_to_their_launch(new_user, tmp_path):
    server = certificate(tmp_path, "server", "-nodes")
    client = certificate(tmp_path, "client", "-passout", f"pass:{PASSWORD}")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=client[0])
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain(*server)
    identity = {"CLAUDE_CODE_CLIENT_CERT": client[0], "CLAUDE_CODE_CLIENT_KEY": client[1]}
    unlocked = identity | {"CLAUDE_CODE_CLIENT_KEY_PASSPHRASE": PASSWORD}
    with serving(tls=tls) as provider:
        upstream = ("--upstream", f"https://{provider.address}")
        assert new_user.ask(*upstream, SSL_CERT_FILE=server[0], **unlocked)[0] == 200
        assert new_user.ask(*upstream, NODE_EXTRA_CA_CERTS=server[0], **unlocked)[0] == 200
        assert new_user.ask(*upstream, NODE_EXTRA_CA_CERTS=server[0])[0] == 502
        assert new_user.ask(*upstream, REQUESTS_CA_BUNDLE=server[0], **unlocked)[0] == 502  # not this agent's
        assert new_user.ask(*upstream, **unlocked)[0] == 502
        locked = new_user.scrimp("run", "claude", *upstream, **identity)
    assert locked.returncode == 1 and "cannot load the client certificate" in locked.stderr
    assert PASSWORD.encode() not in everything_in(new_user.home)


def test_up_uses_its_own_environment(tmp_path):
    with serving() as web, serving(host=ELSEWHERE) as provider:
        variables = {"http_proxy": "", "HTTP_PROXY": "", "all_proxy": web.address, "no_proxy": "example.test"}
        with Proxy(tmp_path, f"http://{provider.address}", env=variables) as proxy:
            proxy.post("/v1/messages", {})
    assert (len(web.seen), len(provider.seen)) == (1, 0)


@pytest.mark.parametrize(
    ("exceptions", "url", "is_direct"),
    [
        ("a.test b.test", "https://api.b.test", True),
        ("*.b.test", "https://api.b.test", True),
        ("b.test", "https://apib.test", False),
        ("b.test:443", "https://b.test", True),
        ("b.test:8443", "https://b.test", False),
        ("192.0.2.0/24", "https://192.0.2.7", True),
        ("a.test,*", "https://b.test", True),
    ],
)
def test_exceptions_to_the_web_proxy(exceptions, url, is_direct):
    connection = connection_to([url], {"HTTPS_PROXY": "proxy.test:1", "NO_PROXY": exceptions})
    assert (connection.proxy_for(url) is None) == is_direct


def test_a_gateway_is_reached_by_the_same_route(user, tmp_path):
    server = certificate(tmp_path, "server", "-nodes")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(*server)
    with serving(tls=tls) as secure, serving(host=ELSEWHERE) as plain, serving() as web:
        for url in (f"https://{secure.address}", f"http://{plain.address}"):
            route = {"NODE_EXTRA_CA_CERTS": server[0], "ALL_PROXY": web.address}
            user.scrimp("run", "claude", "--gateway", url, SCRIMP_GATEWAY_TOKEN="scrimp_dummy", **route)
    assert [len(server.seen) for server in (secure, plain, web)] == [1, 0, 1]
