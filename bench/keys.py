"""What --secret costs. As a program, its two ends: `serve COMMAND...` and `measure SCALE`."""

import http.client
import http.server
import json
import math
import os
import ssl
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial

from model import MIB, Bench, Sample, Trials, in_namespaces

ADDRESS, PORT = "192.0.2.1", 8443
KEY = "sk-bench-" + "0123456789abcdef" * 6
REQUESTS, DOWNLOAD_MIB = 200, 1024

REQUEST_ROW, CONNECTION_ROW = "a request with a secret", "a request with a secret, connecting"
DOWNLOAD_ROW = "download 1 GiB with a secret"


class Handler(http.server.BaseHTTPRequestHandler):
    """Answers /N with N MiB."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    chunk = os.urandom(MIB)

    def do_GET(self) -> None:
        count = int(self.path[1:])
        self.send_response_only(200 if self.headers["X-Api-Key"] == KEY else 401)
        self.send_header("Content-Length", str(count * MIB))
        self.end_headers()
        for _ in range(count):
            self.wfile.write(self.chunk)


def serve(command: list[str]) -> int:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("certificate", "key")
    server = http.server.ThreadingHTTPServer((ADDRESS, PORT), Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return subprocess.call(command, env={**os.environ, "KEY": KEY,
                                         "SSL_CERT_FILE": os.path.abspath("certificate")})


def fetch(connection: http.client.HTTPSConnection, mebibytes: int = 0) -> str:
    connection.request("GET", f"/{mebibytes}", headers={"X-Api-Key": os.environ["KEY"]})
    reply, space, size = connection.getresponse(), bytearray(MIB), 0
    while count := reply.readinto(space):
        size += count
    return f"{reply.status} {size}"


def timed(work: Callable[[], str], repeats: int) -> tuple[float, str]:
    """The median time, and every result."""
    times, results = [], set()
    for _ in range(repeats):
        start = time.perf_counter()
        results.add(work())
        times.append(time.perf_counter() - start)
    return statistics.median(times), str(sorted(results))


def measure(scale: float) -> dict[str, tuple[float, str]]:
    connect = partial(http.client.HTTPSConnection, ADDRESS, PORT,
                      context=ssl.create_default_context())
    kept, repeats = connect(), math.ceil(REQUESTS * scale)
    kept.connect()
    return {CONNECTION_ROW: timed(lambda: fetch(connect()), repeats),
            REQUEST_ROW: timed(lambda: fetch(kept), repeats),
            DOWNLOAD_ROW: timed(lambda: fetch(kept, math.ceil(DOWNLOAD_MIB * scale)), 1)}


def secret(bench: Bench) -> Trials:
    """The server has a network namespace of its own, where its address is on loopback."""
    program = [sys.executable, __file__]
    setup = f"ip link set lo up; ip address add {ADDRESS} dev lo"
    bench.call("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-nodes", "-subj", "/CN=bench", "-addext", f"subjectAltName=IP:{ADDRESS}",
               "-keyout", "key", "-out", "certificate")

    def trial(sandbox: list[str]) -> dict[str, Sample]:
        argv = in_namespaces(["--net"], setup, [*program, "serve", *sandbox, *program, "measure",
                                                str(bench.scale)])
        return {row: Sample(seconds, result)
                for row, (seconds, result) in json.loads(bench.call(*argv)).items()}

    lent = [str(bench.scratchfs), "run", "--rm", "--secret", f"KEY@{ADDRESS}:{PORT}", "--"]
    return {"loopback": partial(trial, []), "scratchfs": partial(trial, lent)}


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        sys.exit(serve(sys.argv[2:]))
    print(json.dumps(measure(float(sys.argv[2]))))
