import { createRequire } from "node:module";
import { AckPolicy, jetstreamManager } from "@nats-io/jetstream";
import { connect, Match } from "@nats-io/transport-node";
import protobuf from "protobufjs";

// protobufjs ships descriptor.proto, which the catalog's rules import.
const root = new protobuf.Root();
root.resolvePath = (_, name) =>
  name.startsWith("google/")
    ? createRequire(import.meta.url).resolve(`protobufjs/${name}`)
    : `bus/proto/${name}`;
const Frame = root.loadSync("busway/wire.proto").lookupType("busway.v1.Frame");

// One event from a plain NATS client: a binary CloudEvent, a structured one, or an envelope.
function readPlainEvent(message) {
  const body = message.json();
  const header = (name) => message.headers?.get(name, Match.IgnoreCase) || undefined;
  if (header("ce-specversion")) {
    return { id: header("ce-id"), tenant: header("ce-tenant"), payload: body };
  }
  if (body.specversion) return { id: body.id, tenant: body.tenant, payload: body.data };
  return { id: body.ID, tenant: body.Tenant, payload: body.Payload };
}

const nats = await connect({ servers: process.argv[2] });
const manager = await jetstreamManager(nats);
await manager.consumers.add("busway_events", {
  durable_name: "costs",
  filter_subject: "busway.events.cost.sampled",
  ack_policy: AckPolicy.Explicit,
});
const consumer = await manager.jetstream().consumers.get("busway_events", "costs");

for await (const message of await consumer.consume()) {
  if (message.headers?.has("Busway-For")) {
    // A redrive for one of Busway's own subscribers. This reader has had the event already.
  } else if (message.headers?.has("Busway-Events")) {
    const frame = Frame.decode(message.data);
    if (frame.format !== 1) throw new Error(`unknown frame format ${frame.format}`);
    for (const event of frame.events) {
      console.log(event.id, event.tenant, `${event.costSample.costMicroUsd}`);
    }
  } else {
    const { id, tenant, payload } = readPlainEvent(message);
    console.log(id, tenant ?? "default", `${payload.CostMicroUSD}`);
  }
  await message.ackAck();
  if (message.info.pending === 0) break;
}
await nats.close();
