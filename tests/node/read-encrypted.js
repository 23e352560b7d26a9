import { createDecipheriv, createHmac } from "node:crypto";
import { createRequire } from "node:module";
import { jetstream } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import lz4 from "lz4js";
import protobuf from "protobufjs";

const root = new protobuf.Root();
root.resolvePath = (_, name) =>
  name.startsWith("google/")
    ? createRequire(import.meta.url).resolve(`protobufjs/${name}`)
    : `bus/proto/${name}`;
const Frame = root.loadSync("busway/wire.proto").lookupType("busway.v1.Frame");

const hmac = (key, data) => createHmac("sha256", key).update(data).digest();
const keys = new Map();
for (const text of process.env.BUSWAY_ENCRYPTION_KEYS?.split(",") ?? []) {
  const key = Buffer.from(text, "base64");
  keys.set(hmac(key, "key id").toString("hex").slice(0, 16), key);
}

function decode(data, subject) {
  if (data[0] !== 0) return data;
  const [, format, flags] = data;
  if (format !== 1 || flags > 3) throw new Error("unknown encoding");
  let body = data.subarray(3);
  if (flags & 2) {
    const key = keys.get(data.toString("ascii", 3, 19));
    if (!key) throw new Error("the key is missing");
    const gcm = createDecipheriv("aes-256-gcm", hmac(key, data.subarray(0, 35)), Buffer.alloc(12));
    gcm.setAAD(Buffer.from(subject)).setAuthTag(data.subarray(-16));
    body = Buffer.concat([gcm.update(data.subarray(35, -16)), gcm.final()]);
  }
  if (!(flags & 1)) return body;
  const frame = Buffer.alloc(body.readUInt32LE(0));
  lz4.decompressBlock(body, frame, 4, body.length - 4, 0);
  return frame;
}

const nats = await connect({ servers: process.argv[2] });
const consumer = await jetstream(nats).consumers.get("busway_events");
for await (const message of await consumer.consume()) {
  if (message.headers?.has("Busway-Events") && !message.headers.has("Busway-For")) {
    const frame = Frame.decode(decode(Buffer.from(message.data), message.subject));
    for (const event of frame.events) console.log(event.id, `${event.json}`);
  }
  if (message.info.pending === 0) break;
}
await nats.close();
