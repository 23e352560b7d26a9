"""Clients of a running release: its API, a webhook receiver, a steady load, and plain NATS."""

import http.server
import json
import socket
import threading
import time
import urllib.request

from network import NODE_ADDRESS

EVENTING = "/v1/m/eventing"


class Api:
    def __init__(self, space):
        self.url = f"http://{space.get('services/busway')['spec']['clusterIP']}:8080"
        self.key = space.secret("busway-keys")["admin-key"]

    def call(self, path, body=None, key=None):
        headers = {"Authorization": f"Bearer {key or self.key}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers)
        with urllib.request.urlopen(request, timeout=40) as response:
            return json.load(response)

    def log(self):
        events = []
        while True:
            seq = events[-1]["Seq"] + 1 if events else 1
            page = self.call(f"{EVENTING}/events?since_seq={seq}&limit=1000")
            events += page["items"]
            if not page["has_more"]:
                return events


class Receiver(http.server.ThreadingHTTPServer):
    """Keeps each delivery, as (timestamp, signature, body) by the event's ID."""

    request_queue_size = 128

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            signed = self.headers["X-Olivares-Timestamp"], self.headers["X-Olivares-Signature"]
            self.server.deliveries[self.headers["X-Olivares-Event"]] = *signed, body
            self.send_response(204)
            self.end_headers()

        def log_message(self, *words):
            pass

    def __init__(self):
        super().__init__((NODE_ADDRESS, 0), self.Handler)
        self.url = f"http://{NODE_ADDRESS}:{self.server_port}/"
        self.deliveries = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class Load:
    """Gives `publish` up to ten events a call, ten times a second. It never repeats a failed call,
    so `confirmed` holds only what the release has promised to keep."""

    def __init__(self, name, publish):
        self.name, self.publish = name, publish
        self.confirmed, self.failures, self.longest_wait = set(), [], 0
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.run, daemon=True)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *error):
        self.stopping.set()
        self.thread.join()
        print(f"\n  {self.name}: {len(self.confirmed)} events confirmed, {len(self.failures)} calls"
              f" failed, at most {self.longest_wait:.1f} s between successes", *self.failures[:2])

    def run(self):
        last_success = time.monotonic()
        for batch in range(10000):
            if self.stopping.wait(0.1):
                return
            ids = [f"{self.name}-{batch}-{n}" for n in range(10)]
            try:
                self.publish([{"ID": i, "Type": "order.paid", "Source": "shop"} for i in ids])
            except (OSError, AssertionError) as error:
                self.failures.append(repr(error))
                continue
            self.confirmed.update(ids)
            self.longest_wait = max(self.longest_wait, time.monotonic() - last_success)
            last_success = time.monotonic()


class PlainNats:
    def __init__(self, address, port, **login):
        self.socket = socket.create_connection((address, port), timeout=20)
        self.lines = self.socket.makefile("rb")
        self.heard = []
        self.lines.readline()
        options = {"verbose": False, "headers": True, "no_responders": True} | login
        self.socket.sendall(f"CONNECT {json.dumps(options)}\r\nPING\r\n".encode())
        self.greeting = self.lines.readline().decode()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.lines.close()
        self.socket.close()

    def subscribe(self, subject):
        self.socket.sendall(f"SUB {subject} {subject}\r\n".encode())

    def unsubscribe(self, subject):
        self.socket.sendall(f"UNSUB {subject}\r\n".encode())

    def request(self, subject, body=""):
        """The answer as JSON, or None when nothing listens. Other messages go to `heard`."""
        inbox = f"_INBOX.{time.monotonic_ns()}"
        self.subscribe(inbox)
        self.socket.sendall(f"PUB {subject} {inbox} {len(body)}\r\n{body}\r\n".encode())
        while True:
            words = self.lines.readline().decode().split()
            if words[0] == "PING":
                self.socket.sendall(b"PONG\r\n")
            elif words[0] in ("MSG", "HMSG"):
                data = self.lines.read(int(words[-1]) + 2)
                if words[2] == inbox:
                    return json.loads(data) if words[0] == "MSG" else None
                self.heard.append(words[1])

    def streams(self):
        listed = self.request("$JS.API.STREAM.LIST")["streams"]
        return {stream["config"]["name"]: stream for stream in listed}
