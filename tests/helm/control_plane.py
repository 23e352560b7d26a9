"""A real etcd, kube-apiserver and kube-controller-manager on loopback."""

import base64
import contextlib
import json
import os
import secrets
import socket
import ssl
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from chart import CHART, IMAGE, make_certificate, run, wait_for

SERVICE_RANGE = "10.96.0.0/16"
CONTROLLERS = "deployment,replicaset,statefulset,disruption,serviceaccount,garbagecollector"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in held]


@contextlib.contextmanager
def control_plane():
    with contextlib.ExitStack() as stack:
        yield ControlPlane(stack)


class ControlPlane:
    def __init__(self, stack):
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        store, peers, port = free_ports(3)
        self.url = f"https://127.0.0.1:{port}"
        self.token = secrets.token_hex()
        make_certificate(self.folder, ["IP:127.0.0.1"])
        self.tls = ssl.create_default_context(cafile=self.folder / "ca.crt")
        self.environment = os.environ | {"KUBECONFIG": str(self.write_kubeconfig())}
        (self.folder / "tokens").write_text(f"{self.token},admin,admin,system:masters\n")
        self.start(
            "etcd", f"--listen-client-urls=http://127.0.0.1:{store}",
            f"--advertise-client-urls=http://127.0.0.1:{store}",
            f"--listen-peer-urls=http://127.0.0.1:{peers}",
        )
        self.start(
            "kube-apiserver", f"--etcd-servers=http://127.0.0.1:{store}",
            "--bind-address=127.0.0.1", f"--secure-port={port}", "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none", f"--service-cluster-ip-range={SERVICE_RANGE}",
            "--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--token-auth-file=tokens",
            "--service-account-issuer=test", "--service-account-key-file=tls.crt",
            "--service-account-signing-key-file=tls.key", "--authorization-mode=RBAC",
        )
        wait_for("the API server", self.is_ready)
        self.start(
            "kube-controller-manager", "--kubeconfig=kubeconfig", "--secure-port=0",
            "--leader-elect=false", f"--controllers={CONTROLLERS}",
        )

    def write_kubeconfig(self):
        cluster = {"server": self.url, "certificate-authority": "ca.crt"}
        path = self.folder / "kubeconfig"
        path.touch(mode=0o600)
        path.write_text(json.dumps({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }))
        return path

    def start(self, *command):
        with open(self.folder / f"{command[0]}.log", "w") as log:
            process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)

    def is_ready(self):
        try:
            return self.call("GET", "/readyz") == b"ok"
        except OSError:
            return False

    def call(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        with urllib.request.urlopen(request, context=self.tls, timeout=30) as response:
            return response.read()


class Namespace:
    """A new namespace, under the restricted Pod Security level. Any warning fails a command."""

    def __init__(self, plane, name):
        self.plane, self.name = plane, name
        labels = {f"pod-security.kubernetes.io/{m}": "restricted" for m in ("enforce", "warn")}
        plane.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        wait_for("the service account", lambda: self.get("serviceaccounts")["items"])

    def call(self, method, path, body=None, group="api/v1"):
        return json.loads(self.plane.call(method, f"/{group}/namespaces/{self.name}/{path}", body))

    def get(self, path, group="api/v1"):
        return self.call("GET", path, group=group)

    def secret(self, name):
        data = self.get(f"secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def create_secret(self, name, data):
        self.call("POST", "secrets", {"metadata": {"name": name}, "stringData": data})

    def tool(self, program, *arguments, **options):
        done = run(program, "-n", self.name, *arguments, env=self.plane.environment, **options)
        if "warn" in done.stderr.lower():
            raise AssertionError(done.stderr)
        return done.stdout

    def kubectl(self, *arguments, **options):
        return self.tool("kubectl", *arguments, **options)

    def helm(self, *arguments, **options):
        return self.tool("helm", *arguments, **options)

    def deploy(self, verb, values, *flags, release="busway"):
        return self.helm(verb, release, CHART, "-f", "-", *flags, input=json.dumps(IMAGE | values))
