"""The cluster's network: a namespace a pod, with Services, their names and NetworkPolicies."""

import itertools
import socket
from pathlib import Path

from chart import run
from control_plane import SERVICE_RANGE

NODE_ADDRESS = "10.9.0.1"


def ip(commands, *options):
    run("ip", *options, "-batch", "-", input=commands)


def selected(selector, pods):
    return [pod for pod in pods if selector.items() <= pod.labels.items()]


class Network:
    """Takes over the network namespace of this process, which must have been made for it."""

    def __init__(self):
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise RuntimeError("run this with `./dev helm pods`, which gives it its own network")
        self.hosts_file = Path("/run/hosts")
        self.numbers = itertools.count(2)
        self.applied = None
        run("mount", "-t", "tmpfs", "tmpfs", "/run")
        run("sysctl", "net.ipv4.ip_forward=1")
        ip(f"""link set lo up
            address add {NODE_ADDRESS}/32 dev lo
            route add {SERVICE_RANGE} dev lo src {NODE_ADDRESS}""")
        self.hosts_file.touch()

    def attach(self):
        """Returns a new namespace's name and address. As in a cluster, no address comes twice."""
        number = next(self.numbers)
        name, address = f"pod{number}", f"10.244.0.{number}"
        ip(f"""netns add {name}
            link add {name} up type veth peer eth0 netns {name}
            route add {address} dev {name}""")
        ip(f"""link set lo up
            link set eth0 up
            address add {address}/32 dev eth0
            route add default via {NODE_ADDRESS} dev eth0 onlink""", "-netns", name)
        return name, address

    def detach(self, name):
        ip(f"link delete {name}\nnetns delete {name}")

    def update(self, services, policies, pods):
        hosts = "".join(f"{line}\n" for service in services for line in names_of(service, pods))
        forwarding = "\n".join(rule for service in services for rule in balance(service, pods))
        filters = "\n".join(rule for policy in policies for rule in enforce(policy, pods))
        rules = f"""flush ruleset
            table ip cluster {{
              chain services {{\n{forwarding}\n}}
              chain from_pods {{ type nat hook prerouting priority -100; jump services; }}
              chain from_node {{ type nat hook output priority -100; jump services; }}
              chain no_endpoint {{ type filter hook output priority 0
                ip daddr {SERVICE_RANGE} meta l4proto tcp reject with tcp reset
              }}
              chain between_pods {{ type filter hook forward priority 0
                ct state established accept
                ip daddr {SERVICE_RANGE} meta l4proto tcp reject with tcp reset
                {filters}
              }}
            }}"""
        if (hosts, rules) != self.applied:
            self.hosts_file.write_text(hosts)
            run("nft", "-f", "-", input=rules)
            self.applied = hosts, rules


def endpoints_of(service, pods):
    spec = service["spec"]
    candidates = selected(spec["selector"], pods)
    return [pod for pod in candidates if pod.ready or spec.get("publishNotReadyAddresses")]


def names_of(service, pods):
    name = "{name}.{namespace}.svc".format_map(service["metadata"])
    if service["spec"]["clusterIP"] != "None":
        return [f"{service['spec']['clusterIP']} {name}"]
    return [
        f"{pod.address} {pod.spec['hostname']}.{name}"
        for pod in endpoints_of(service, pods)
        if pod.spec.get("subdomain") == service["metadata"]["name"]
    ]


def balance(service, pods):
    spec, endpoints = service["spec"], endpoints_of(service, pods)
    for port in spec["ports"] if spec["clusterIP"] != "None" else []:
        for index, pod in enumerate(endpoints):
            yield (
                f"ip daddr {spec['clusterIP']} tcp dport {port['port']}"
                f" numgen random mod {len(endpoints) - index} == 0"
                f" dnat to {pod.address}:{pod.port(port['targetPort'])}"
            )


def enforce(policy, pods):
    """All pods are in one namespace here, so a peer in another one matches none."""
    for pod in selected(policy["spec"]["podSelector"]["matchLabels"], pods):
        for rule in policy["spec"]["ingress"]:
            peers = [p["podSelector"] for p in rule.get("from", []) if "namespaceSelector" not in p]
            sources = [
                f"ip saddr {source.address}"
                for peer in peers
                for source in selected(peer.get("matchLabels", {}), pods)
            ] if "from" in rule else [""]
            for source, port in itertools.product(sources, rule["ports"]):
                yield f"{source} ip daddr {pod.address} tcp dport {port['port']} accept"
        yield f"ip daddr {pod.address} meta l4proto tcp reject with tcp reset"
