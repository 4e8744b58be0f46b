"""A loopback proxy for one broker, which can cut connections, and ask for TLS or a login."""

import socket
import struct
import threading
from contextlib import suppress

METADATA, FIND_COORDINATOR, SASL_HANDSHAKE, END_TRANSACTION, SASL_AUTHENTICATE = 3, 10, 17, 26, 36


class Proxy:
    """Clients stay on it, because it puts its own port into the broker's answers."""

    def __init__(self, broker_address):
        self.host, port = broker_address.rsplit(":", 1)
        self.broker_port = int(port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.is_down = False
        self.drop_answer_to = None  # an API key: its next request arrives, but is never answered
        self.password = None
        self.tls = None  # a server's SSL context
        self._sockets = set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.is_down = True
        _close(self.listener)
        self.cut()

    def cut(self):
        for connection in list(self._sockets):
            _close(connection)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        ends = [client]
        with suppress(OSError, EOFError):
            if self.tls:
                ends[0] = client = self.tls.wrap_socket(client, server_side=True)
            ends.append(broker := socket.create_connection((self.host, self.broker_port)))
            self._sockets.update(ends)
            while not self.is_down:
                request = _read_frame(client)
                (api,) = struct.unpack_from(">h", request)
                answer = self._login(api, request) or self._forward(api, request, broker)
                if api == self.drop_answer_to:
                    self.drop_answer_to = None
                    break
                client.sendall(struct.pack(">i", len(answer)) + answer)
        self._sockets.difference_update(ends)
        for end in ends:
            _close(end)

    def _forward(self, api, request, broker):
        broker.sendall(struct.pack(">i", len(request)) + request)
        answer = _read_frame(broker)
        if api in (METADATA, FIND_COORDINATOR):
            for host in {self.host.encode(), b"localhost", b"127.0.0.1"}:
                theirs, ours = (host + struct.pack(">i", p) for p in (self.broker_port, self.port))
                answer = answer.replace(theirs, ours)
        return answer

    def _login(self, api, request):
        """Answer SASL PLAIN in the broker's place. A refusal repeats what it was sent."""
        version, correlation = struct.unpack_from(">h", request, 2)[0], request[4:8]
        if api == SASL_HANDSHAKE:
            return correlation + struct.pack(">hih5s", 0, 1, 5, b"PLAIN")
        if api != SASL_AUTHENTICATE:
            return None
        sent = request.rstrip(b"\0").rpartition(b"\0")[2]
        code, text = (0, b"") if sent == self.password.encode() else (58, b"bad password " + sent)
        if version < 2:
            body = struct.pack(">hh", code, len(text)) + text + bytes(4 + 8 * version)
        else:
            body = b"\0" + struct.pack(">hB", code, len(text) + 1) + text + b"\1" + bytes(9)
        return correlation + body


def _read_frame(connection):
    (size,) = struct.unpack(">i", _read(connection, 4))
    return _read(connection, size)


def _read(connection, size):
    data = bytearray()
    while len(data) < size:
        if not (piece := connection.recv(min(size - len(data), 1 << 20))):
            raise EOFError
        data += piece
    return bytes(data)


def _close(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
