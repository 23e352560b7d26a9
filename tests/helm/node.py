"""Stands in for the scheduler, kubelet and proxy of one node, for one namespace."""

import contextlib
import os
import shutil
import signal
import threading

from chart import wait_for
from pod import Pod


def interrupt_test(*ignored):
    raise RuntimeError("a pod failed")


class Node:
    """A container that crashes, fails a probe or outlasts its grace period fails the test."""

    def __init__(self, space, network):
        self.space, self.network = space, network
        self.folder = space.plane.folder / space.name
        self.volumes, self.programs = self.folder / "volumes", self.folder / "bin"
        self.volumes.mkdir(parents=True)
        self.programs.mkdir()
        for name, variable in (("busway", "BUSWAY_PROGRAM"), ("nats-server", "NATS_SERVER")):
            shutil.copy(os.environ[variable], self.programs / name).chmod(0o755)
        self.started, self.faults = {}, []
        self.stopping = threading.Event()

    def __enter__(self):
        signal.signal(signal.SIGUSR1, interrupt_test)
        self.thread = self.in_background("the node", self.reconcile)
        return self

    def __exit__(self, *error):
        signal.signal(signal.SIGUSR1, lambda *ignored: None)
        self.space.kubectl("delete", "deployments,statefulsets", "--all", "--wait=false")
        # Only the pods that no controller would replace.
        unowned = "app.kubernetes.io/component notin (service,nats)"
        self.space.kubectl("delete", "pods", "-l", unowned, "--wait=false")
        with contextlib.suppress(AssertionError):
            wait_for("the pods to stop", lambda: not self.pods())
        self.stopping.set()
        self.thread.join()
        if self.faults or self.pods():
            raise AssertionError("\n".join(self.faults) or "some pods did not stop")

    def pods(self):
        return {pod.name: pod for pod, thread in list(self.started.values()) if thread.is_alive()}

    def in_background(self, name, work, log=None):
        def guarded():
            try:
                work()
            except Exception as error:
                tail = log.read_text()[-3000:] if log and log.exists() else ""
                self.faults.append(f"{name}: {error!r}\n{tail}")
                signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def reconcile(self):
        while not self.stopping.wait(0.4):
            listed = {item["metadata"]["uid"]: item for item in self.space.get("pods")["items"]}
            new = {uid: Pod(self, item) for uid, item in listed.items() if uid not in self.started}
            for uid, (pod, _) in self.started.items():
                if uid not in listed or "deletionTimestamp" in listed[uid]["metadata"]:
                    pod.deleted.set()
            self.network.update(
                self.space.get("services")["items"],
                self.space.get("networkpolicies", "apis/networking.k8s.io/v1")["items"],
                [*self.pods().values(), *new.values()],
            )
            for uid, pod in new.items():
                self.started[uid] = pod, self.in_background(pod.name, pod.live, pod.log)
