"""An S3 server on loopback that counts its requests and can be made to misbehave."""

import logging
import re
import socket
import threading
from contextlib import contextmanager

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

SECRET = "dummy-secret-key"


class S3Server:
    """`faults` holds (method, kind) pairs, each spent on the next request with that method.

    `regions` holds a bucket's region, and the status for a request that is signed for another.
    """

    def __init__(self):
        self.requests = []
        self.signers = set()
        self.faults = []
        self.regions = {}
        self.page_size = 1000
        self._moto = DomainDispatcherApplication(create_backend_app)
        # Moto checks a condition and writes in two steps.
        self._lock = threading.Lock()
        self.http = make_server("127.0.0.1", 0, self._answer, threaded=True)

    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.http.server_port}",
            "AWS_ACCESS_KEY_ID": "dummy-key-id",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_ALLOW_HTTP": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
        }

    def _answer(self, environ, respond):
        with self._lock:
            method = environ["REQUEST_METHOD"]
            self.requests.append((method, environ["PATH_INFO"]))
            signature = environ.get("HTTP_AUTHORIZATION", "")
            self.signers.update(re.findall(r"Credential=([^/]+)", signature))
            region = self.regions.get(environ["PATH_INFO"].split("/")[1])
            if region and f"/{region[0]}/s3/" not in signature:
                respond(region[1], [("x-amz-bucket-region", region[0])])
                return [b"<Error><Code>PermanentRedirect</Code></Error>"]
            if region:
                start = respond

                def respond(status, headers):
                    kept = [pair for pair in headers if pair[0].lower() != "x-amz-bucket-region"]
                    return start(status, [*kept, ("x-amz-bucket-region", region[0])])

            fault = self.faults.pop(0)[1] if self.faults and self.faults[0][0] == method else None
            if "list-type" in environ["QUERY_STRING"]:
                environ["QUERY_STRING"] += f"&max-keys={self.page_size}"
            if fault in ("SlowDown", "AccessDenied"):
                respond("503 Slow Down" if fault == "SlowDown" else "403 Forbidden", [])
                return [f"<Error><Code>{fault}</Code><Message>{SECRET}</Message></Error>".encode()]
            body = b"" if fault == "lose request" else b"".join(self._moto(environ, respond))
            if fault in ("lose request", "lose answer"):
                environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
                raise ConnectionResetError
            return [body[: len(body) // 2] if fault == "cut body" else body]


@contextmanager
def running_s3():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = S3Server()
    thread = threading.Thread(target=server.http.serve_forever, daemon=True)
    thread.start()
    try:
        yield server
    finally:
        server.http.shutdown()
        thread.join()
