"""Runs a Pod's container as a kubelet would, with this machine's /usr in place of an image."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import threading
import time
import urllib.request

from chart import environment_of, expand, run


class Probe:
    def __init__(self, pod, kind):
        self.settings = pod.container.get(kind)
        self.pod, self.due, self.failures, self.passed = pod, 0, 0, self.settings is None

    def poll(self):
        if self.settings is None or time.monotonic() < self.due:
            return
        self.due = time.monotonic() + self.settings["periodSeconds"]
        target = self.settings["httpGet"]
        url = f"http://{self.pod.address}:{self.pod.port(target['port'])}{target['path']}"
        try:
            urllib.request.urlopen(url, timeout=self.settings["timeoutSeconds"]).close()
            self.failures, self.passed = 0, True
        except OSError:
            self.failures += 1

    @property
    def failed(self):
        return self.settings is not None and self.failures >= self.settings["failureThreshold"]


class Pod:
    def __init__(self, node, manifest):
        self.node, self.space, self.spec = node, node.space, manifest["spec"]
        self.name, self.labels = manifest["metadata"]["name"], manifest["metadata"]["labels"]
        [self.container] = self.spec["containers"]
        self.folder = node.folder / manifest["metadata"]["uid"]
        self.folder.mkdir()
        self.log = self.folder / "log"
        self.network, self.address = node.network.attach()
        self.ready, self.pid, self.variables = False, None, {}
        self.deleted = threading.Event()

    def port(self, name):
        return next(p["containerPort"] for p in self.container["ports"] if p["name"] == name)

    def live(self):
        binding = {"metadata": {"name": self.name}, "target": {"name": "node"}}
        self.space.call("POST", f"pods/{self.name}/binding", binding)
        self.variables = environment_of(self.container, self.name, self.space.secret)
        self.variables["PATH"] = "/opt/bin:/usr/bin"
        process = self.start()
        try:
            self.report("Running")
            self.watch(process)
            if self.deleted.is_set():
                self.terminate(process)
                self.space.call("DELETE", f"pods/{self.name}?gracePeriodSeconds=0")
            elif self.spec["restartPolicy"] == "Never":
                self.report("Failed" if process.returncode else "Succeeded")
                self.deleted.wait()
            else:
                raise AssertionError(f"it crashed or failed a probe; status {process.returncode}")
        finally:
            self.ready = False
            if process.poll() is None:
                os.kill(self.pid, signal.SIGKILL)
            process.wait()
            self.node.network.detach(self.network)

    def start(self):
        mounts = ["--ro-bind", "/usr", "/usr"]
        mounts += ["--dir", "/opt/bin", "--ro-bind", self.node.programs, "/opt/bin"]
        for name in ("bin", "lib", "lib64"):
            mounts += ["--symlink", f"usr/{name}", f"/{name}"]
        mounts += ["--proc", "/proc", "--dev", "/dev", "--dir", "/etc"]
        mounts += ["--ro-bind", "/etc/ssl", "/etc/ssl"]
        mounts += ["--ro-bind", self.node.network.hosts_file, "/etc/hosts"]
        for mount in self.container.get("volumeMounts", []):
            mounts += ["--dir", mount["mountPath"]]
            mounts += ["--ro-bind" if mount.get("readOnly") else "--bind"]
            mounts += [self.volume(mount["name"]), mount["mountPath"]]
        command = [expand(word, self.variables) for word in self.container["command"]]
        reading, writing = os.pipe()
        with open(self.log, "w") as log:
            process = subprocess.Popen(
                ["nsenter", f"--net=/run/netns/{self.network}", "bwrap", "--unshare-pid",
                 "--as-pid-1", "--info-fd", str(writing), *mounts, "--remount-ro", "/",
                 "--chdir", "/", *self.as_user(), *command],
                env=self.variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                pass_fds=[writing],
            )
        os.close(writing)
        with open(reading) as info:
            self.pid = json.load(info)["child-pid"]
        return process

    def as_user(self):
        ids = self.spec["securityContext"]
        return ["setpriv", f"--reuid={ids['runAsUser']}", f"--regid={ids['runAsGroup']}",
                f"--groups={ids['fsGroup']}", "--no-new-privs", "--bounding-set=-all"]

    def volume(self, name):
        volume = next(v for v in self.spec["volumes"] if v["name"] == name)
        claim = volume.get("persistentVolumeClaim")
        path = self.node.volumes / claim["claimName"] if claim else self.folder / name
        path.mkdir(exist_ok=True)
        shutil.chown(path, group=self.spec["securityContext"]["fsGroup"])
        path.chmod(0o2775)
        files = {}
        if secret := volume.get("secret"):
            files = self.space.secret(secret["secretName"])
            if "items" in secret:
                files = {item["path"]: files[item["key"]] for item in secret["items"]}
        elif config := volume.get("configMap"):
            files = self.space.get(f"configmaps/{config['name']}")["data"]
        for file, text in files.items():
            (path / file).write_text(text)
        return path

    def inside(self, *command):
        return ["nsenter", "--all", "--root", "--wd", f"--target={self.pid}", *self.as_user(),
                *command]

    def execute(self, *command, **options):
        return run(*self.inside(*command), env=self.variables, **options)

    def watch(self, process):
        kinds = ("startupProbe", "readinessProbe", "livenessProbe")
        startup, readiness, liveness = (Probe(self, kind) for kind in kinds)
        while process.poll() is None and not self.deleted.wait(0.1):
            for probe in (readiness, liveness) if startup.passed else (startup,):
                probe.poll()
            if startup.failed or liveness.failed:
                return
            ready = startup.passed and readiness.passed and not readiness.failed
            if ready != self.ready:
                self.ready = ready
                self.report("Running")

    def terminate(self, process):
        self.ready = False
        deadline = time.monotonic() + self.spec["terminationGracePeriodSeconds"]
        if hook := self.container.get("lifecycle", {}).get("preStop"):
            # A hook is killed with its container, so only another failure counts.
            done = self.execute(*hook["exec"]["command"], check=False)
            if done.returncode > 0:
                raise AssertionError(f"its preStop hook failed: {done.stderr}")
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGTERM)
        if status := process.wait(deadline - time.monotonic()):
            raise AssertionError(f"it stopped with status {status}")

    def report(self, phase):
        ready = {"type": "Ready", "status": str(self.ready and phase == "Running")}
        status = {"phase": phase, "conditions": [ready]}
        self.space.call("PATCH", f"pods/{self.name}/status", {"status": status})
