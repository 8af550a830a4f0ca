"""Mock servers, run by network.py as a program in new network and mount namespaces.

The namespace has only loopback, so every address here, "public" or not, is this process.
It appends what it sees to the file `events`, and ends when its stdin does.
"""

import base64
import contextlib
import ctypes
import functools
import http.server
import ipaddress
import resource
import select
import socket
import socketserver
import ssl
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

PUBLIC, PUBLIC_V6, SILENT = "192.0.3.1", "2001:db9::1", "192.0.3.2"
PRIVATE, PRIVATE_V6, LINK_LOCAL = "10.77.0.1", "fd77::1", "169.254.77.1"
RESERVED = "198.18.0.1"
ADDRESSES = [PUBLIC, PUBLIC_V6, SILENT, PRIVATE, PRIVATE_V6, LINK_LOCAL, RESERVED]
SERVED = [address for address in ADDRESSES if address != SILENT] + ["127.0.0.1", "::1"]

NAMES = {
    "site.test": [PUBLIC],
    "other.test": [PUBLIC],
    "deep.www.site.test": [PUBLIC],
    "v6.test": [PUBLIC_V6],
    "half-dead.test": [SILENT, PUBLIC],
    "mixed.test": [PRIVATE, PUBLIC],
    "private.test": [PRIVATE],
    "private6.test": [PRIVATE_V6],
    "link-local.test": [LINK_LOCAL],
    "reserved.test": [RESERVED],
    "loopback.test": ["127.0.0.1"],
    "loopback6.test": ["::1"],
    "mapped.test": ["::ffff:127.0.0.1"],
}

MS_BIND = 0x1000
PORT = 7000
API_PORT = 8443  # for mock_api.py
PROXY_PORT = 3128
PROXY_LOGIN = "me:p@ss"
LARGE = bytes(range(256)) * 4096 * 8


def note(event):
    with open("events", "a") as file:
        file.write(event + "\n")


class Names(socketserver.BaseRequestHandler):
    def handle(self):
        query, server = self.request
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1:at + 1 + query[at]].decode())
            at += 1 + query[at]
        name, kind = ".".join(labels), query[at + 2]
        note(f"query {name}")

        packed = [ipaddress.ip_address(address).packed for address in NAMES.get(name, [])]
        records = [struct.pack("!HHHIH", 0xc00c, kind, 1, 0, len(data)) + data
                   for data in packed if len(data) == {1: 4, 28: 16}[kind]]
        header = struct.pack("!HHHHH", 0x8180 if packed else 0x8183, 1, len(records), 0, 0)
        server.sendto(query[:2] + header + query[12:at + 5] + b"".join(records),
                      self.client_address)


class Talk(socketserver.StreamRequestHandler):
    """Speaks first, with its own address. Then it echoes lines, unless one is a command."""

    def handle(self):
        address = self.request.getsockname()[0]
        note(f"connection {address}")
        with contextlib.suppress(OSError):
            self.wfile.write(f"{address}\n".encode())
            for line in self.rfile:
                if line == b"count\n":
                    size = 0
                    while data := self.rfile.read(1 << 16):
                        size += len(data)
                        time.sleep(0.005)  # a slow link, so that the sender gets ahead
                    note(f"counted {size}")
                    self.wfile.write(b"%d\n" % size)
                elif line == b"large\n":
                    self.wfile.write(LARGE)
                    return
                elif line == b"reset\n":
                    self.wfile.write(b"last words\n")
                    self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER,
                                            struct.pack("ii", 1, 0))
                    self.request.close()
                    return
                else:
                    self.wfile.write(line)


class Proxy(socketserver.StreamRequestHandler):
    """Joins every tunnel to PUBLIC, and sends that server's greeting with its own reply."""

    def handle(self):
        target = self.rfile.readline().split()[1].decode()
        headers = b"".join(iter(self.rfile.readline, b"\r\n"))
        note(f"tunnel {target}")
        if b"Basic " + base64.b64encode(PROXY_LOGIN.encode()) + b"\r\n" not in headers:
            self.wfile.write(b"HTTP/1.1 407 Who are you\r\n\r\n")
            return

        port = API_PORT if target.endswith(f":{API_PORT}") else PORT
        with socket.create_connection((PUBLIC, port)) as server, contextlib.suppress(OSError):
            greeting = server.recv(100) if port == PORT else b""
            self.wfile.write(b"HTTP/1.1 200 Open\r\nVia: mock\r\n\r\n" + greeting)
            other = {server: self.request, self.request: server}
            while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                other[source].sendall(data)


def serve(handler, address, port, base=socketserver.ThreadingTCPServer, tls=None):
    class Server(base):
        address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        daemon_threads = True
        request_queue_size = 2048

    server = Server((address, port), handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=[3600], daemon=True).start()


def stay_silent(address, port):
    """Linux drops the SYNs for a listener whose queue is full."""
    return (socket.create_server((address, port), backlog=0),
            socket.create_connection((address, port)))


def set_up_namespaces():
    routes = subprocess.check_output("ip route show default; ip -6 route show default", shell=True)
    assert not routes, "this network namespace has a way out"

    commands = ["link set lo up"] + [f"address add {address} dev lo" for address in ADDRESSES]
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)
    for name, text in [("resolv.conf", "nameserver 127.0.0.1\nsearch .\n"),
                       ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")]:
        Path(name).write_text(text)
        # mount(8) refuses a user who has the capability but is not root.
        assert ctypes.CDLL(None).mount(name.encode(), f"/etc/{name}".encode(), None, MS_BIND,
                                       None) == 0


def make_certificate():
    subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
                   " -subj /CN=site.test -addext subjectAltName=DNS:site.test"
                   " -keyout key -out certificate".split(), check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("certificate", "key")
    return tls


def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    set_up_namespaces()
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory="www")

    serve(Names, "127.0.0.1", 53, base=socketserver.UDPServer)
    serve(Proxy, "127.0.0.1", PROXY_PORT)
    serve(files, PUBLIC, 443, tls=make_certificate())
    for address in SERVED:
        serve(Talk, address, PORT)
        serve(Talk, address, 80)
    listener, filler = stay_silent(SILENT, PORT)
    with listener, filler:
        print("ready", flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
