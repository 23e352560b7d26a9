"""Handles the events of a pull subscription. Usage: consume.py NAME"""

import json
import os
import sys
import time
import urllib.error
import urllib.request
from typing import Any

URL = f"{os.environ['BUSWAY_SERVER']}/v1/m/eventing/subscriptions/{sys.argv[1]}/"
HEADERS = {"Authorization": "Bearer " + os.environ["BUSWAY_KEY"]}


def call(action: str, body: dict[str, Any]) -> Any:
    request = urllib.request.Request(URL + action, json.dumps(body).encode(), HEADERS)
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)


def handle(event: dict[str, Any]) -> None:
    print(event["Type"], event.get("Payload"), flush=True)


while True:
    try:
        outcomes: dict[str, list[Any]] = {"ack": [], "retry": []}
        for item in call("pull", {"max_events": 10})["items"]:
            try:
                handle(item["event"])
                outcomes["ack"].append(item["lease"])
            except Exception as error:
                outcomes["retry"].append({"lease": item["lease"], "error": str(error)})
        call("settle", outcomes)
    except OSError as error:  # What was not settled comes again.
        print(error.read() if isinstance(error, urllib.error.HTTPError) else error, file=sys.stderr)
        time.sleep(1)
