#!/bin/sh
# `helm test`: publishes to the service at $1, and reads the event back from its log.
# Given the bus as $2, it also receives the event there, as an application would.
set -eu
server=$1
export BUSWAY_KEY="${ADMIN_KEYS%%,*}"
channel=busway.helm-test
payload="{\"run\":\"$(date +%s%N)\"}"

# A reader sees only what comes after it has connected, so publish until it has seen something.
round_trip() {
  timeout 60 busway sub "$@" "$channel" --count 1 >/tmp/received &
  while kill -0 $! 2>/dev/null; do
    echo "$payload" | busway pub --server "$server" --type "$channel" --source helm-test
    sleep 1
  done
  wait $!
  grep -F "$payload" /tmp/received
}

round_trip --server "$server"
if [ $# -gt 1 ]; then round_trip --nats "$2"; fi
