"""A server that wants a key, as a program: mock_api.py ADDRESS PORT [CERTIFICATE KEY].

It appends each request to the file `requests`, as JSON, and ends when its stdin does.
"""

import base64
import contextlib
import gzip
import hashlib
import http.server
import json
import os
import ssl
import subprocess
import sys
import threading
import urllib.parse
from pathlib import Path

KEY = "sk-real/Key+0123456789abcdefXYZ"
BLOB = hashlib.shake_128(b"blob").digest(3 << 20)
WEBSOCKET_SALT = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
next_event = threading.Semaphore(0)


def frame(first, payload):
    size = len(payload)
    return bytes([first, size] if size < 126 else [first, 126, size >> 8, size & 255]) + payload


class Api(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def reply(self, body=b"", status=200, headers={}):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def stream(self, chunks, headers={}):
        self.send_response(200)
        for name, value in {"Transfer-Encoding": "chunked", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\nX-Trailer: %s\r\n\r\n" % KEY.encode())

    def has_key(self):
        scheme, _, value = self.headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            value = base64.b64decode(value).decode().partition(":")[2]
        return os.environ.get("KEY", KEY) in (value, self.headers["X-Api-Key"])

    def do_GET(self):
        self.body = self.read_body()
        with open("requests", "a") as file:
            print(json.dumps({"path": self.path, "headers": dict(self.headers),
                              "body": self.body[:1000].decode("latin-1")}), file=file)
        if not self.has_key():
            return self.reply(b"who are you\n", 401, {"WWW-Authenticate": 'Basic realm="mock"'})
        _, name, self.rest = [*self.path.split("/", 2), ""][:3]
        getattr(self, f"serve_{name}", lambda: self.reply(b"welcome\n"))()

    do_HEAD = do_POST = do_PUT = do_TRACE = do_GET

    def serve_echo(self):
        said = self.headers["Authorization"]
        forms = [said, json.dumps(KEY).replace("/", "\\/"), urllib.parse.quote(KEY, safe=""),
                 *(base64.b64encode(b"x" * n + KEY.encode()).decode() for n in range(3))]
        body = "\n".join(forms).encode() + b"\nend\n"
        if self.rest == "bytes":
            self.stream(bytes([byte]) for byte in body)
        elif self.rest == "gzip":
            self.reply(gzip.compress(body[:20]) + gzip.compress(body[20:]),
                       headers={"Content-Encoding": "gzip"})
        elif self.rest == "br":
            self.reply(body[::-1], headers={"Content-Encoding": "br"})
        elif self.rest == "close":
            self.wfile.write(b"HTTP/1.0 200 %s\r\n\r\n%s" % (KEY.encode(), body))
            self.close_connection = True
        else:
            self.reply(body, headers={"X-Echo": said, "X-Empty": ""})

    def serve_events(self):
        def events():
            yield b"data: first\n\n"
            next_event.acquire()
            yield b"data: second\n\n"
        self.stream(events())

    def serve_next(self):
        next_event.release()
        self.reply()

    def serve_blob(self):
        self.reply(BLOB)

    def serve_short(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n")
        self.close_connection = True

    def serve_digest(self):
        self.reply(hashlib.sha256(self.body).hexdigest().encode() + b"\n")

    def serve_redirect(self):
        self.reply(status=302, headers={"Location": self.rest})

    def serve_files(self):
        self.reply(Path(urllib.parse.unquote(self.rest)).read_bytes())

    def serve_git(self):
        path, _, query = self.rest.partition("?")
        head, body = subprocess.run(
            ["git", "http-backend"], input=self.body, stdout=subprocess.PIPE, check=True,
            env={**os.environ, "GIT_PROJECT_ROOT": ".", "GIT_HTTP_EXPORT_ALL": "1",
                 "PATH_INFO": f"/{path}", "QUERY_STRING": query, "REMOTE_USER": "me",
                 "REQUEST_METHOD": self.command,
                 "CONTENT_TYPE": self.headers.get("Content-Type", "")}).stdout.split(b"\r\n\r\n", 1)
        self.reply(body, headers=dict(line.split(": ") for line in head.decode().splitlines()))

    def serve_socket(self):
        proof = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_SALT).encode())
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(proof.digest()).decode())
        self.end_headers()
        key = KEY.encode()
        self.wfile.write(frame(0x01, b"x" * 200 + key[:9]) + frame(0x89, key)
                         + frame(0x80, key[9:] + b"!"))
        while header := self.rfile.read(6):
            payload = self.rfile.read(header[1] & 127)
            if header[0] == 0x81:
                self.wfile.write(frame(0x81, bytes(byte ^ header[2 + i % 4]
                                                   for i, byte in enumerate(payload))))
        self.close_connection = True


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256
    tls = None

    def finish_request(self, request, address):
        with contextlib.suppress(OSError):
            with self.tls.wrap_socket(request, server_side=True) if self.tls else request as stream:
                super().finish_request(stream, address)


def main(address, port, *identity):
    server = Server((address, int(port)), Api)
    if identity:
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(*identity)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
