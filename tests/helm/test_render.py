"""What the chart renders, offline."""

import base64
import json
import os
import re
import tempfile
import unittest
from pathlib import Path

import yaml

from chart import CHART, EVERY_OPTION, FORMS, IMAGE, ROOT, environment_of, run


def helm(command, values, **options):
    return run("helm", *command, CHART, "-f", "-", input=json.dumps(IMAGE | values), **options)


def render(values):
    documents = yaml.safe_load_all(helm(["template", "busway"], values).stdout)
    return {f"{item['kind']}/{item['metadata']['name']}": item for item in documents if item}


def container_of(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]


def secrets_of(objects):
    data = objects["Secret/busway-keys"]["data"]
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


class Rendering(unittest.TestCase):
    def assert_refused(self, values, *mentions):
        done = helm(["template"], values, check=False)
        self.assertNotEqual(done.returncode, 0)
        for text in mentions:
            self.assertIn(text, done.stderr)
        return done.stderr

    def test_each_form_passes_the_lint(self):
        for values in FORMS.values():
            helm(["lint", "--strict"], values)
            helm(["lint", "--strict"], values | EVERY_OPTION | {"monitoring": {"enabled": True}})

    def test_each_form_has_its_own_workloads(self):
        def replicas(form):
            objects = render(FORMS[form]).items()
            return {n: o["spec"]["replicas"] for n, o in objects if "replicas" in o.get("spec", {})}

        self.assertEqual(
            replicas("cluster"), {"Deployment/busway": 2, "StatefulSet/busway-nats": 3}
        )
        self.assertEqual(replicas("single"), {"StatefulSet/busway": 1})
        self.assertEqual(replicas("external"), {"Deployment/busway": 2})

    def test_clients_can_connect_over_ipv4_and_ipv6(self):
        objects = render({})
        container = container_of(objects["Deployment/busway"])
        variables = {variable["name"]: variable.get("value") for variable in container["env"]}
        self.assertEqual(variables["BUSWAY_LISTEN"], ":8080")
        self.assertEqual(variables["BUSWAY_METRICS_LISTEN"], ":9090")
        for name in "busway", "busway-metrics", "busway-nats":
            policy = objects[f"Service/{name}"]["spec"]["ipFamilyPolicy"]
            self.assertEqual(policy, "PreferDualStack")

    def test_the_version_is_the_programs(self):
        version = re.search(r"busway VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
        image = container_of(render({})["Deployment/busway"])["image"]
        self.assertEqual(image, f"example.com/busway:{version}")

    def test_without_an_image_it_says_how_to_make_one(self):
        self.assert_refused({"image": {}}, "docker build", "docker push", "image.repository")

    def test_mistaken_values_are_refused(self):
        self.assert_refused({"singlenode": True}, "singlenode")
        self.assert_refused({"replicas": 1}, "replicas")
        self.assert_refused({"storage": {"size": "20GB"}}, "size")
        self.assert_refused({"ingress": {"enabled": True}}, "ingress.host")
        self.assert_refused({"externalNats": {"url": "nats://me:secret@a:4222"}}, "url")
        self.assert_refused(FORMS["single"] | FORMS["external"], "externalNats.url")

    def test_limits_must_fit_the_disk_and_the_advice_is_exact(self):
        for form in ("cluster", "single"):
            values = FORMS[form] | {"limits": {"logSize": "100Gi"}}
            size = int(re.search(r"raise it to (\d+)Gi", self.assert_refused(values))[1])
            self.assert_refused(values | {"storage": {"size": f"{size - 1}Gi"}}, "storage.size")
            render(values | {"storage": {"size": f"{size}Gi"}})

    def needed_mib(self, form, **limits):
        refusal = self.assert_refused(FORMS[form] | {"limits": limits, "storage": {"size": "1Mi"}})
        return int(re.search(r"add up to (\d+)Mi", refusal)[1])

    def test_the_disk_space_is_as_the_manual_says(self):
        manual = (ROOT / "docs/deployment.md").read_text()
        for form in ("cluster", "single"):
            self.assertIn(f"**{self.needed_mib(form):,} MiB**", manual)

    def test_the_disk_must_hold_every_overflow(self):
        for form in ("cluster", "single"):
            more = self.needed_mib(form, overflowFactor=5) - self.needed_mib(form)
            self.assertEqual(more, 2048 + 9 * 256)
        container = container_of(render({"limits": {"overflowFactor": 2}})["Deployment/busway"])
        self.assertIn({"name": "BUSWAY_OVERFLOW_FACTOR", "value": "2"}, container["env"])
        self.assert_refused({"limits": {"overflowFactor": 0}}, "overflowFactor")

    def test_the_disk_must_hold_each_full_group_on_nats(self):
        for form, more in ("cluster", 512 + 160), ("single", 0):
            self.assertEqual(self.needed_mib(form, fullGroups=3) - self.needed_mib(form), more)

    def test_tenants_that_are_not_full_count_at_their_first_size(self):
        many = self.needed_mib("cluster", maxTenants=300, fullTenants=10)
        self.assertEqual(many - self.needed_mib("cluster"), 290 * 6)
        self.assertEqual(self.needed_mib("cluster", fullTenants=11), self.needed_mib("cluster"))

    def test_the_manuals_values_for_a_volume_of_20_gib_fit(self):
        values = {"storage": {"size": "20Gi"}, "limits": {"overflowFactor": 1, "fullTenants": 2}}
        for form in ("cluster", "single"):
            render(FORMS[form] | values)

    def test_limits_must_fit_the_memory_and_the_advice_is_exact(self):
        def values(memory):
            nats = {"resources": {"limits": {"memory": f"{memory}Mi"}}}
            return {"limits": {"maxDurableEvents": 2000000}, "nats": nats}

        size = int(re.search(r"raise it to (\d+)Mi", self.assert_refused(values(2048)))[1])
        self.assert_refused(values(size - 1), "nats.resources.limits.memory")
        variables = container_of(render(values(size))["StatefulSet/busway-nats"])["env"]
        self.assertIn({"name": "GOMEMLIMIT", "value": f"{size * 4 // 5}MiB"}, variables)

    def test_credentials_are_in_the_secret_alone(self):
        objects = render({})
        secrets = secrets_of(objects)
        self.assertEqual(len(set(secrets.values())), 7)
        self.assertEqual(len(base64.b64decode(secrets["master-key"])), 32)
        del objects["Secret/busway-keys"]
        for value in secrets.values():
            self.assertNotIn(value, json.dumps(objects))

    def test_an_existing_secret_replaces_the_generated_one(self):
        text = json.dumps(render({"existingSecret": "mine"}))
        self.assertNotIn("Secret/", text)
        self.assertEqual(set(re.findall(r'"secretKeyRef": {"name": "(.*?)"', text)), {"mine"})

    def test_a_change_rolls_the_pods_that_it_concerns(self):
        def rolled(values):
            before, after = render({}), render(values)
            names = ("Deployment/busway", "StatefulSet/busway-nats")
            return [n for n in names if before[n]["spec"] != after[n]["spec"]]

        self.assertEqual(rolled({}), [])
        self.assertEqual(rolled({"limits": {"retention": "1d"}}), ["Deployment/busway"])
        self.assertEqual(rolled({"nats": {"syncInterval": "2m"}}), ["StatefulSet/busway-nats"])

    def test_extras_add_to_what_the_chart_gives(self):
        container = container_of(render(EVERY_OPTION)["Deployment/busway"])
        retention = [v["value"] for v in container["env"] if v["name"] == "BUSWAY_RETENTION"]
        self.assertEqual(retention, ["1d"])
        mounts = {mount["name"] for mount in container["volumeMounts"]}
        self.assertEqual(mounts, {"tmp", "tls", "nats-ca", "endpoint-ca", "extra"})

    def test_nats_accepts_its_configuration_with_passwords_that_look_like_numbers(self):
        objects = render({})
        secrets = dict.fromkeys(secrets_of(objects), "1234k5")
        container = container_of(objects["StatefulSet/busway-nats"])
        variables = environment_of(container, "busway-nats-0", lambda name: secrets)
        config = objects["ConfigMap/busway-nats"]["data"]["nats.conf"]
        run(os.environ["NATS_SERVER"], "-t", "-c", "/dev/stdin", input=config, env=variables)

    def test_alerts_use_only_metrics_that_the_service_has(self):
        source = (ROOT / "service/api/metrics_route.cc").read_text()
        used = re.findall(r"busway_(\w+)", (CHART / "files/alerts.yaml").read_text())
        self.assertLessEqual(set(used), set(re.findall(r'metrics\.add\(\s*"(\w+)"', source)))

    def test_the_dashboard_has_valid_queries_for_metrics_that_exist(self):
        config_map = render({"monitoring": {"enabled": True}})["ConfigMap/busway-dashboard"]
        self.assertEqual(config_map["metadata"]["labels"]["grafana_dashboard"], "1")
        panels = json.loads(config_map["data"]["busway.json"])["panels"]
        queries = [target["expr"] for panel in panels for target in panel.get("targets", [])]
        sources = "service/api/metrics_route.cc", "bus/delivery/metrics.cc"
        known = re.findall(r'"(\w+)"', "".join((ROOT / name).read_text() for name in sources))
        used = re.findall(r"busway_(\w+?)(?:_bucket)?\{", "".join(queries))
        self.assertLessEqual(set(used), set(known))
        rules = [
            {"record": f"query_{i}", "expr": query.replace("$__rate_interval", "2m")}
            for i, query in enumerate(queries)
        ]
        with tempfile.TemporaryDirectory() as folder:
            groups = {"groups": [{"name": "dashboard", "rules": rules}]}
            Path(folder, "rules.yaml").write_text(json.dumps(groups))
            run(os.environ["PROMTOOL"], "check", "rules", "rules.yaml", cwd=folder)

    def test_no_alert_assumes_the_volume_of_an_external_nats(self):
        for form, values in FORMS.items():
            rules = render(values | {"monitoring": {"enabled": True}})["PrometheusRule/busway"]
            self.assertEqual("BuswayTenantSpaceFilling" in json.dumps(rules), form != "external")

    def test_alerts_fire_when_they_should(self):
        rules = render({"monitoring": {"enabled": True}})["PrometheusRule/busway"]["spec"]
        cases = (Path(__file__).parent / "alert_cases.yaml").read_text()
        for rule in rules["groups"][0]["rules"]:
            self.assertIn(rule["alert"], cases)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "rules.yaml").write_text(json.dumps(rules))
            ours = 'namespace="default",service="busway-metrics"'
            Path(folder, "cases.yaml").write_text(cases.replace("OURS", ours))
            run(os.environ["PROMTOOL"], "test", "rules", "cases.yaml", cwd=folder)
