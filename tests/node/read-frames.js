import { createRequire } from "node:module";
import { AckPolicy, connect } from "nats";
import protobuf from "protobufjs";

// protobufjs ships descriptor.proto, which the catalog's rules import.
const root = new protobuf.Root();
root.resolvePath = (_, name) =>
  name.startsWith("google/")
    ? createRequire(import.meta.url).resolve(`protobufjs/${name}`)
    : `bus/proto/${name}`;
const Frame = root.loadSync("busway/wire.proto").lookupType("busway.v1.Frame");

const nats = await connect({ servers: process.argv[2] });
const manager = await nats.jetstreamManager();
await manager.consumers.add("busway_events", {
  durable_name: "costs",
  filter_subject: "busway.events.cost.sampled",
  ack_policy: AckPolicy.Explicit,
});
const consumer = await nats.jetstream().consumers.get("busway_events", "costs");

for await (const message of await consumer.consume()) {
  const recipient = message.headers?.get("Busway-For");
  if (message.headers?.has("Busway-Events") && !recipient) {
    const frame = Frame.decode(message.data);
    if (frame.format !== 1) throw new Error(`unknown frame format ${frame.format}`);
    for (const event of frame.events) {
      console.log(event.id, event.tenant, `${event.costSample.costMicroUsd}`);
    }
  }
  await message.ackAck();
  if (message.info.pending === 0) break;
}
await nats.close();
