"""The network workload's ends: `serve COMMAND...` while the command runs, and `measure SCALE`."""

import asyncio
import contextlib
import json
import math
import resource
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable

ADDRESS, PORT = "192.0.2.1", 7000
CHUNK_BYTES, CHUNKS = 1 << 20, 2048
CONNECTIONS = 1000


def serve(listener: socket.socket) -> None:
    """Answers b"d" with data until the client leaves, and echoes any other byte."""
    chunk = bytes(CHUNK_BYTES)
    held = []
    while True:
        client = listener.accept()[0]
        request = client.recv(1)
        if request == b"d":
            with client, contextlib.suppress(ConnectionError):
                while True:
                    client.sendall(chunk)
        else:
            client.sendall(request)
            held.append(client)


def download(wanted: int) -> int:
    space, total = bytearray(CHUNK_BYTES), 0
    with socket.create_connection((ADDRESS, PORT)) as server:
        server.sendall(b"d")
        while total < wanted and (size := server.recv_into(space, min(wanted - total, len(space)))):
            total += size
    return total


async def connect_all(count: int) -> int:
    async def exchange() -> tuple[asyncio.StreamWriter, bytes]:
        reader, writer = await asyncio.open_connection(ADDRESS, PORT)
        writer.write(b"e")
        return writer, await reader.read(1)

    held = await asyncio.gather(*(exchange() for _ in range(count)))
    return sum(reply == b"e" for _, reply in held)


def timed(work: Callable[[], int]) -> tuple[float, int]:
    start = time.perf_counter()
    count = work()
    return time.perf_counter() - start, count


def main() -> int:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    if sys.argv[1] == "serve":
        listener = socket.create_server((ADDRESS, PORT), backlog=2 * CONNECTIONS)
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        return subprocess.call(sys.argv[2:])

    scale = float(sys.argv[2])
    size, count = math.ceil(CHUNKS * scale) * CHUNK_BYTES, math.ceil(CONNECTIONS * scale)
    print(json.dumps({
        "download 2 GiB": timed(lambda: download(size)),
        f"{CONNECTIONS:,} connections at once": timed(lambda: asyncio.run(connect_all(count))),
    }))
    return 0


if __name__ == "__main__":
    sys.exit(main())
