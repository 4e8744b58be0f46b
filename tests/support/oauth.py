"""A token server on loopback, whose unsigned tokens Kafka's default validator accepts."""

import json
import threading
import time
from base64 import b64decode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote_plus

SECRET = "s3cret: +Pa55"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        login = b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        client, secret = map(unquote_plus, login.split(":"))
        self.server.forms.append(form)
        now, life = time.time(), self.server.life
        claims = [{"alg": "none"}, {"sub": client, "iat": now - 1, "exp": now + life}]
        token = b"".join(
            urlsafe_b64encode(json.dumps(c).encode()).strip(b"=") + b"." for c in claims
        )
        status, answer = 200, {"access_token": token.decode(), "expires_in": str(life)}
        if self.server.is_away:
            status, answer = 503, {}
        elif secret != SECRET or form["grant_type"] != ["client_credentials"]:
            status, answer = 401, {"error": "invalid_client"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


class TokenServer(ThreadingHTTPServer):
    def __init__(self, life=3600):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.life, self.is_away, self.forms = life, False, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def login(self, client="warmcut", secret=SECRET):
        """The Kafka settings of a client."""
        return {
            "security_protocol": "SASL_PLAINTEXT",
            "sasl_oauthbearer_token_endpoint_url": f"http://127.0.0.1:{self.server_port}/token",
            "sasl_oauthbearer_client_id": client,
            "sasl_oauthbearer_client_secret": secret,
        }
