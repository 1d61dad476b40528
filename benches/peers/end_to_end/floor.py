"""The least that a gateway and a daemon must do between a tick and its order. Argument: FOLDER.

The SDK's thread hands the tick to asyncio, which sends it over a WebSocket to another process. That syncs one write and
answers. This process syncs one more, and makes the order call. Nothing is decoded, decided or checked.
"""

import asyncio
import os
import socket
import sys
import threading
from base64 import b64encode
from pathlib import Path

from fake_link import Link
from websockets.asyncio.server import ServerConnection, serve

# This is about the size of a quote's frame. It is sent both ways.
PAYLOAD_BYTES = 240
# These begin a binary WebSocket frame of that size. A client must mask its frames, and zeros leave the bytes alone.
FROM_SERVER = b"\x82\x7e" + PAYLOAD_BYTES.to_bytes(2, "big")
FROM_CLIENT = b"\x82\xfe" + PAYLOAD_BYTES.to_bytes(2, "big") + bytes(4)


class SyncedFile:
    def __init__(self, path: Path) -> None:
        # A file that has its size already is the quickest to sync.
        self._file = os.open(path, os.O_CREAT | os.O_WRONLY)
        # After one large write the kernel would keep it in large pieces, and each sync would write a whole one.
        for page in range(256):
            os.pwrite(self._file, b"\1" * 4096, page * 4096)
        os.fsync(self._file)

    def write(self, data: bytes) -> None:
        os.write(self._file, data)
        os.fdatasync(self._file)


def daemon(folder: Path, address: tuple[str, int]) -> None:
    """It stands for a program in Rust, so it uses a bare socket and none of a Python library's time."""
    journal, gateway = SyncedFile(folder / "floor-journal"), socket.create_connection(address)
    gateway.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    headers = "Host: floor\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13"
    gateway.sendall(
        f"GET / HTTP/1.1\r\n{headers}\r\nSec-WebSocket-Key: {b64encode(bytes(16)).decode()}\r\n\r\n".encode()
    )
    reader = gateway.makefile("rb")
    while reader.readline().strip():
        pass
    while frame := reader.read(len(FROM_SERVER) + PAYLOAD_BYTES):
        journal.write(frame)
        gateway.sendall(FROM_CLIENT + frame[len(FROM_SERVER) :])


async def gateway(folder: Path, listener: socket.socket) -> None:
    record, loop = SyncedFile(folder / "floor-record"), asyncio.get_running_loop()
    codes: asyncio.Queue[str] = asyncio.Queue()

    def listen(terminal: Link) -> None:
        for _, (_, ticks) in terminal:
            loop.call_soon_threadsafe(codes.put_nowait, *ticks)
        os._exit(0)

    async def relay(connection: ServerConnection) -> None:
        terminal = Link.to_terminal()
        threading.Thread(target=listen, args=(terminal,)).start()
        while True:
            await connection.send((await codes.get()).encode().ljust(PAYLOAD_BYTES))
            answer = await connection.recv(decode=False)
            record.write(answer)
            terminal.send("orderStock", 0, {"m_strStockCode": answer.rstrip().decode()})

    async with serve(relay, sock=listener, compression=None, ping_interval=None) as server:
        await server.serve_forever()


def main() -> None:
    folder, listener = Path(sys.argv[1]), socket.create_server(("127.0.0.1", 0))
    # asyncio turns off Nagle's delay only for sockets that it made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = listener.getsockname()
    if os.fork():
        asyncio.run(gateway(folder, listener))
    else:
        listener.close()
        daemon(folder, address)


main()
