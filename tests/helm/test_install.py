"""Installs and upgrades against a real API server. Pods are admitted, and nothing runs them."""

import unittest

from chart import EVERY_OPTION, FORMS, wait_for
from control_plane import Namespace, control_plane


class Installing(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.plane = cls.enterClassContext(control_plane())

    def check_life_of(self, form, pods, volumes):
        space, values = Namespace(self.plane, form), FORMS[form]

        def claims():
            items = space.get("persistentvolumeclaims")["items"]
            return [c["metadata"]["uid"] for c in items if "deletionTimestamp" not in c["metadata"]]

        space.deploy("install", values)
        wait_for("the pods to be admitted", lambda: len(space.get("pods")["items"]) == pods)
        keys, first_claims = space.secret("busway-keys"), claims()
        self.assertEqual(len(first_claims), volumes)

        # A StatefulSet's claims cannot change, so `storage` stays as it was.
        space.deploy("upgrade", values | EVERY_OPTION | {"storage": {}, "image": {
            "repository": "example.com/busway", "tag": "next"}})
        self.assertEqual(space.secret("busway-keys"), keys)
        space.kubectl("create", "--dry-run=server", "-f", "-",
                      input=space.helm("get", "hooks", "busway"))
        space.helm("rollback", "busway")
        self.assertEqual(space.secret("busway-keys"), keys)

        space.helm("uninstall", "busway")
        wait_for("the pods to go", lambda: not space.get("pods")["items"])
        self.assertEqual(claims(), first_claims)
        space.deploy("install", values | EVERY_OPTION)
        self.assertEqual(space.secret("busway-keys"), keys)

    def test_with_its_own_nats(self):
        self.check_life_of("cluster", pods=5, volumes=3)

    def test_on_a_single_node(self):
        self.check_life_of("single", pods=1, volumes=1)

    def test_with_an_external_nats(self):
        self.check_life_of("external", pods=2, volumes=0)

    def test_the_generated_secret_can_be_taken_over(self):
        space = Namespace(self.plane, "rotating")
        space.deploy("install", {})
        space.deploy("upgrade", {"existingSecret": "busway-keys"})
        space.call("PATCH", "secrets/busway-keys", {"stringData": {"master-key": "new,old"}})
        space.deploy("upgrade", {"existingSecret": "busway-keys", "replicas": 3})
        space.helm("rollback", "busway")
        self.assertEqual(space.secret("busway-keys")["master-key"], "new,old")

    def test_the_longest_release_name_works(self):
        space = Namespace(self.plane, "long")
        space.deploy("install", {}, release="r" * 53)
        wait_for("the pods to be admitted", lambda: len(space.get("pods")["items"]) == 5)

    def test_volumes_grow_as_the_manual_says(self):
        space = Namespace(self.plane, "growing")
        space.deploy("install", {})
        wait_for("the pods to be admitted", lambda: len(space.get("pods")["items"]) == 5)
        larger = {"storage": {"size": "80Gi"}}
        with self.assertRaisesRegex(AssertionError, "made with 50Gi.*busway-nats --cascade=orphan"):
            space.deploy("upgrade", larger)
        space.kubectl("delete", "statefulset", "busway-nats", "--cascade=orphan")
        space.deploy("upgrade", larger)
        config = space.get("configmaps/busway-nats")["data"]["nats.conf"]
        self.assertIn(f"max_file_store: {64 << 30}", config)

    def test_a_pod_security_warning_would_be_noticed(self):
        with self.assertRaisesRegex(AssertionError, "would violate PodSecurity"):
            Namespace(self.plane, "lax").deploy("install", {"podSecurityContext": {"runAsUser": 0}})
