"""Runs the pods that the real controllers make of the chart, each in a network of its own."""

import contextlib
import hashlib
import hmac
import json
import os
import re
import shutil
import subprocess
import unittest
import urllib.request

import yaml

from chart import CHART, make_certificate, run, wait_for
from control_plane import Namespace, control_plane
from network import NODE_ADDRESS, Network
from node import Node
from traffic import EVENTING, Api, Load, PlainNats, Receiver

VALUES = {"webhooks": {"allowEndpoints": [f"{NODE_ADDRESS}/32"]}}
SINGLE = VALUES | {"singleNode": True}
WAIT = ("--wait", "--timeout=8m")


class Running(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        os.umask(0o022)
        cls.network = Network()
        cls.plane = cls.enterClassContext(control_plane())

    @contextlib.contextmanager
    def cluster(self, name):
        self.space = Namespace(self.plane, name)
        with Node(self.space, self.network) as self.node:
            yield

    def install(self, values, release="busway"):
        self.notes = self.space.deploy("install", values, *WAIT, release=release)
        self.helm_test(release)

    def helm_test(self, release="busway"):
        try:
            self.space.helm("test", release)
        except AssertionError:
            self.fail(self.node.pods()[f"{release}-test"].log.read_text())
        self.space.kubectl("delete", "pod", f"{release}-test")
        wait_for("the test's pod to go", lambda: f"{release}-test" not in self.node.pods())

    def ready_pods(self):
        return {name: pod for name, pod in self.node.pods().items() if pod.ready}

    def service_pod(self):
        return next(pod for pod in self.ready_pods().values() if pod.container["name"] == "busway")

    def start_application(self, name="application", labelled=True):
        """A pod that joins the bus as the release's notes say."""
        label = yaml.safe_load(re.search(r"the label (.*), and:", self.notes)[1])
        variables = yaml.safe_load(re.search(r"\n  env:\n(    .*\n)+", self.notes)[0])
        spec = self.space.get("deployments/busway", "apis/apps/v1")["spec"]["template"]["spec"]
        container = variables | {
            "name": "application",
            "image": "application",
            "command": ["sh", "-c", "trap exit TERM; while :; do sleep 0.2; done"],
            "securityContext": spec["containers"][0]["securityContext"],
        }
        self.space.call("POST", "pods", {
            "metadata": {"name": name, "labels": label if labelled else {"app": name}},
            "spec": {"securityContext": spec["securityContext"], "containers": [container]},
        })
        return wait_for("the application", lambda: self.ready_pods().get(name))

    def log_in(self, user):
        login = {"user": user, "pass": self.space.secret("busway-keys")[f"nats-{user}-password"]}
        address = self.node.pods()["busway-nats-0"].address
        return self.enterContext(PlainNats(address, 4222, **login))

    def subscribe(self, api):
        receiver = self.enterContext(Receiver())
        body = {"name": "orders", "endpoint": receiver.url, "event_types": ["order.*"],
                "role": "admin"}
        return receiver, api.call(f"{EVENTING}/subscriptions", body)["secret"]

    def restart_each_pod(self, loads):
        names = sorted(name for name in self.node.pods() if name.startswith("busway"))
        count = len(self.ready_pods())
        for name in names:
            self.space.kubectl("delete", "pod", name)
            wait_for(f"{name}'s successor", lambda: len(self.ready_pods()) == count, 300)
            for load in loads:
                before = len(load.confirmed)
                wait_for("more load", lambda: len(load.confirmed) > before + 200)

    def assert_kept(self, api, receiver, ids):
        wait_for("every webhook", lambda: ids <= receiver.deliveries.keys())
        log = api.log()
        self.assertEqual([event["Seq"] for event in log], list(range(1, len(log) + 1)))
        self.assertEqual(ids - {event["ID"] for event in log}, set())

    def assert_has_what_the_alerts_read(self):
        pod = self.service_pod()
        with urllib.request.urlopen(f"http://{pod.address}:{pod.port('metrics')}/metrics") as page:
            reported = set(re.findall(r"^busway_\w+", page.read().decode(), re.MULTILINE))
        wanted = set(re.findall(r"busway_\w+", (CHART / "files/alerts.yaml").read_text()))
        self.assertEqual(wanted - reported, set())

    def test_a_cluster_loses_nothing_to_restarts_and_an_upgrade(self):
        with self.cluster("restarts"):
            self.install(VALUES)
            api, application = Api(self.space), self.start_application()
            receiver, _ = self.subscribe(api)
            reader = ["busway", "sub", "order.*", "--name", "shipping"]
            application.execute(*reader, "--count", "0")

            def publish_on_bus(events):
                application.execute("busway", "pub", input=json.dumps(events))

            with (
                open(self.node.folder / "received", "w") as received,
                Load("http", lambda events: api.call("/v1/events", events)) as over_http,
                Load("bus", publish_on_bus) as over_bus,
            ):
                subscriber = subprocess.Popen(
                    application.inside(*reader), env=application.variables, stdout=received
                )
                self.addCleanup(subscriber.wait)
                self.restart_each_pod([over_http, over_bus])
                before = set(self.node.pods().values())
                self.space.deploy("upgrade", VALUES | {"limits": {"maxTenants": 11}}, *WAIT)
                wait_for("the roll", lambda: before & {*self.node.pods().values()} == {application})

            def on_bus():
                return set(re.findall(r'"ID":"(.*?)"', (self.node.folder / "received").read_text()))

            confirmed = over_http.confirmed | over_bus.confirmed
            self.assert_kept(api, receiver, confirmed)
            self.assert_has_what_the_alerts_read()
            wait_for("every event on the bus", lambda: confirmed <= on_bus())
            self.helm_test()

    def test_a_single_node_loses_nothing_to_a_restart(self):
        with self.cluster("single"):
            self.install(SINGLE)
            api = Api(self.space)
            receiver, _ = self.subscribe(api)
            with Load("http", lambda events: api.call("/v1/events", events)) as load:
                wait_for("some load", lambda: len(load.confirmed) > 200)
                self.restart_each_pod([load])
            self.assert_kept(api, receiver, load.confirmed)

    def test_an_application_has_the_bus_and_nothing_of_the_service(self):
        with self.cluster("accounts"):
            self.install(VALUES)
            for port in (4222, 6222):
                with PlainNats(self.node.pods()["busway-nats-0"].address, port) as stranger:
                    self.assertIn("Authorization Violation", stranger.greeting)

            api = Api(self.space)
            application, state = self.log_in("application"), self.log_in("state")
            for client in (application, state):
                client.subscribe("busway.service.>")
                client.streams()
            self.subscribe(api)
            api.call("/v1/events", {"Type": "order.paid"})
            self.assertEqual(
                set(application.streams()), {"busway_events", "busway_dead", "busway_state"}
            )
            streams = state.streams()
            self.assertEqual((application.heard, bool(state.heard)), ([], True))
            application.unsubscribe("busway.service.>")
            self.assertEqual(len(streams), 4)
            for name, stream in streams.items():
                for action in ("INFO", "MSG.GET", "PURGE", "DELETE"):
                    body = '{"seq":1}' if action == "MSG.GET" else ""
                    answer = application.request(f"$JS.API.STREAM.{action}.{name}", body)
                    self.assertEqual(answer["error"]["description"], "stream not found")
                subject = stream["config"]["subjects"][0].replace(">", "x")
                self.assertIsNone(application.request(subject, "x"))

            self.start_application().execute("busway", "status")
            outsider = self.start_application("outsider", labelled=False)
            refusal = outsider.execute("busway", "status", check=False).stderr
            self.assertIn("nothing answers", refusal)

    def test_the_servers_have_room_for_every_tenant_and_applications_cannot_take_it(self):
        with self.cluster("space"):
            # The smallest volume that the chart accepts for its default limits.
            self.install({"storage": {"size": "47880Mi"}})
            api = Api(self.space)
            application, state = self.log_in("application"), self.log_in("state")
            # The bus's account has 1,984 MiB left for its streams to grow.
            greedy = json.dumps({"name": "greedy", "max_bytes": 2 << 30, "num_replicas": 3})
            refusal = application.request("$JS.API.STREAM.CREATE.greedy", greedy)
            self.assertIn("insufficient storage", refusal["error"]["description"])
            for number in range(9):
                api.call("/v1/tenants", {"name": f"tenant{number}"})
            with self.assertRaises(OSError):
                api.call("/v1/tenants", {"name": "eleventh"})
            configs = [s["config"] for s in (application.streams() | state.streams()).values()]
            self.assertEqual({config["num_replicas"] for config in configs}, {3})
            # The bus's three streams, the service's records, and ten tenants at their first size.
            reserved = sum(config["max_bytes"] for config in configs)
            self.assertEqual(reserved, (4616 + 128 + 10 * 4) << 20)
            self.restart_each_pod([])
            self.helm_test()

    def test_streams_grow_as_the_manual_says(self):
        with self.cluster("growing"):
            self.install({})
            Api(self.space).call("/v1/tenants", {"name": "acme"})
            limits = {"streamSize": "5Gi", "logSize": "2112Mi", "tenantLogSize": "264Mi"}
            self.space.deploy("upgrade", {"limits": limits}, *WAIT)
            self.service_pod().execute("busway", "status", "--resize", "5GiB")
            events = self.log_in("application").streams()["busway_events"]
            self.assertEqual(events["config"]["max_bytes"], 5 << 30)

            def log_limits():
                tenants = Api(self.space).call("/v1/status")["tenants"]
                return {tenant["tenant"]: tenant["log"]["limit_bytes"] >> 20 for tenant in tenants}

            wait_for("larger logs", lambda: log_limits() == {"default": 2112, "acme": 264}, 30)

    def test_with_tls_and_as_the_external_nats_of_another_release(self):
        with self.cluster("tls"):
            hosts = ("busway", "busway-nats", "*.busway-nats-peers")
            make_certificate(self.node.folder, [f"DNS:{host}.tls.svc" for host in hosts])
            files = ("tls.crt", "tls.key", "ca.crt")
            self.space.create_secret("tls", {f: (self.node.folder / f).read_text() for f in files})
            tls = {"tls": {"secretName": "tls"}}
            self.install(tls | {"nats": tls, "networkPolicy": {"apiFrom": [
                {"podSelector": {"matchLabels": {"app": "gateway"}}}]}})
            secret = self.space.secret("busway-keys")
            self.space.create_secret("login", {
                "BUSWAY_NATS_USER": "bus",
                "BUSWAY_NATS_PASSWORD": secret["nats-bus-password"],
                "BUSWAY_STATE_NATS_USER": "state",
                "BUSWAY_STATE_NATS_PASSWORD": secret["nats-state-password"],
            })
            external = {"url": "tls://busway-nats.tls.svc:4222/guest",
                        "credentialsSecret": "login", "caSecret": "tls"}
            self.install(release="guest-busway", values={
                "externalNats": external,
                "existingSecret": "busway-keys",
                "limits": {"streamSize": "256Mi", "logSize": "256Mi"},
            })

    def check_backup(self, name, values, workloads):
        """Follows the manual, and restores into another namespace with nothing else in it."""
        archives = self.plane.folder / f"{name}-archives"
        archives.mkdir()
        with self.cluster(name):
            self.install(values)
            api = Api(self.space)
            receiver, signing_secret = self.subscribe(api)
            key = api.call("/v1/keys", {"tenant": "default", "role": "editor"})["key"]
            events = [{"ID": f"before-{n}", "Type": "order.paid"} for n in range(500)]
            api.call("/v1/events", events)
            log = api.log()
            secret = self.space.kubectl("get", "secret", "busway-keys", "-o", "json")
            saved = run("jq", "{apiVersion, kind, data, metadata: {name: .metadata.name}}",
                        input=secret).stdout
            for workload in workloads:
                self.space.kubectl("scale", workload, "--replicas=0")
            ours = "app.kubernetes.io/instance=busway,app.kubernetes.io/component!=test"
            self.space.kubectl("wait", "pod", "-l", ours, "--for=delete", "--timeout=3m")
            for volume in self.node.volumes.iterdir():
                run("tar", "-C", volume, "-cf", archives / volume.name, ".")
            for workload, replicas in workloads.items():
                self.space.kubectl("scale", workload, f"--replicas={replicas}")
            self.space.deploy("upgrade", values, *WAIT)
            self.helm_test()
        shutil.rmtree(self.node.volumes)

        with self.cluster(f"{name}-restored"):
            self.space.kubectl("create", "-f", "-", input=saved)
            for archive in archives.iterdir():
                (self.node.volumes / archive.name).mkdir()
                run("tar", "-C", self.node.volumes / archive.name, "-xf", archive)
            self.install(values | {"existingSecret": "busway-keys"})
            api = Api(self.space)
            self.assertEqual(api.log()[:len(log)], log)
            api.call("/v1/events", {"ID": "after", "Type": "order.paid"}, key)
            self.assert_kept(api, receiver, {"after", *(event["ID"] for event in events)})
            timestamp, signature, body = receiver.deliveries["after"]
            digest = hmac.new(signing_secret.encode(), f"{timestamp}.".encode() + body,
                              hashlib.sha256).hexdigest()
            self.assertEqual(signature, f"t={timestamp},v1={digest}")

    def test_a_backup_restores_a_cluster(self):
        self.check_backup("backup", VALUES, {"deployment/busway": 2, "statefulset/busway-nats": 3})

    def test_a_backup_restores_a_single_node(self):
        self.check_backup("single-backup", SINGLE, {"statefulset/busway": 1})
