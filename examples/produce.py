"""Stores one event in the service. Usage: produce.py ORDER"""

import json
import os
import sys
import urllib.request


def publish(event: dict[str, object]) -> str:
    """Returns the event's status. Sending the same ID again stores no second copy."""
    request = urllib.request.Request(
        os.environ["BUSWAY_SERVER"] + "/v1/events",
        json.dumps(event).encode(),
        {"Authorization": "Bearer " + os.environ["BUSWAY_KEY"], "Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=30) as response:
        return str(json.load(response)["results"][0]["status"])


order = sys.argv[1]
print(publish({"ID": f"paid-{order}", "Type": "order.paid", "Payload": {"order": order}}))
