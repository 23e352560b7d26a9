"""The chart, its forms, and what every suite here needs."""

import re
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "helm"
IMAGE = {"image": {"repository": "example.com/busway"}}

FORMS = {
    "cluster": {},
    "single": {"singleNode": True},
    "external": {"externalNats": {"url": "nats://a:4222,b:4222/x", "credentialsSecret": "login"}},
}

EVERY_OPTION = {
    "tls": {"secretName": "certificate"},
    "nats": {"tls": {"secretName": "certificate"}, "nodeSelector": {"disk": "fast"}},
    "ingress": {"enabled": True, "host": "events.example.com", "tlsSecretName": "public"},
    "networkPolicy": {"apiFrom": [{"podSelector": {}}], "busFrom": [{"namespaceSelector": {}}]},
    "webhooks": {"allowEndpoints": ["10.0.0.0/8", "fd00::/8"], "caSecret": "certificate"},
    "capture": ["order.*", "cost.>"],
    "imagePullSecrets": [{"name": "pull"}],
    "podAnnotations": {"team": "events"},
    "tolerations": [{"key": "events", "operator": "Exists"}],
    "storage": {"className": "fast"},
    "extraEnv": [{"name": "BUSWAY_RETENTION", "value": "1d"}],
    "extraVolumes": [{"name": "extra", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "extra", "mountPath": "/extra"}],
}


def run(*command, check=True, timeout=600, **options):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, timeout=timeout, **options
    )
    if check and done.returncode != 0:
        raise AssertionError(f"{' '.join(done.args)} failed:\n{done.stdout}{done.stderr}")
    return done


def wait_for(what, condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {seconds} s for {what}")
        time.sleep(0.2)
    return result


def expand(text, variables):
    """Kubernetes's own $(NAME) substitution."""
    return re.sub(
        r"\$\$|\$\((\w+)\)", lambda m: variables.get(m[1], m[0]) if m[1] else "$", text
    )


def environment_of(container, pod_name, read_secret):
    variables = {}
    for source in container.get("envFrom", []):
        variables |= read_secret(source["secretRef"]["name"])
    for entry in container.get("env", []):
        source = entry.get("valueFrom", {})
        if key := source.get("secretKeyRef"):
            value = read_secret(key["name"])[key["key"]]
        elif field := source.get("fieldRef"):
            value = {"metadata.name": pod_name}[field["fieldPath"]]
        else:
            value = expand(entry["value"], variables)
        variables[entry["name"]] = value
    return variables


def make_certificate(folder, hosts):
    """Writes ca.crt, and a tls.crt and tls.key that it signed."""
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2".split()
    run(*request, "-subj", "/CN=authority", "-keyout", "ca.key", "-out", "ca.crt", cwd=folder)
    run(
        *request, "-subj", "/CN=server", "-keyout", "tls.key", "-out", "tls.crt",
        "-CA", "ca.crt", "-CAkey", "ca.key",
        "-addext", "basicConstraints=CA:FALSE",
        "-addext", "extendedKeyUsage=serverAuth,clientAuth",
        "-addext", "subjectAltName=" + ",".join(hosts),
        cwd=folder,
    )
