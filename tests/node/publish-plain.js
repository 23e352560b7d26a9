// Publishes one cost sample in each form that a plain client may use.
import { CloudEvent, HTTP } from "cloudevents";
import { jetstream } from "@nats-io/jetstream";
import { connect, headers } from "@nats-io/transport-node";

const data = {
  ProviderRef: "north",
  ModelRef: "large-4",
  InputTokens: 1,
  OutputTokens: 2,
  CostMicroUSD: 42,
  OccurredAt: "2026-06-01T12:00:00Z",
};
const nats = await connect({ servers: process.argv[2] });

async function publish(body, fields = {}) {
  const list = headers();
  for (const [name, value] of Object.entries(fields)) list.set(name, value);
  await jetstream(nats).publish("busway.events.cost.sampled", body, { headers: list });
}

const cloudEvent = (id) => new CloudEvent({ id, source: "/node", type: "cost.sampled", data });

await publish(JSON.stringify({ ID: "envelope", Type: "cost.sampled", Source: "node", Payload: data }));
const structured = HTTP.structured(cloudEvent("structured"));
await publish(structured.body, structured.headers);
await publish(JSON.stringify(cloudEvent("headerless")));
const { "content-type": type, ...attributes } = HTTP.binary(cloudEvent("binary")).headers;
await publish(JSON.stringify(data), { ...attributes, "ce-datacontenttype": type });
await nats.close();
