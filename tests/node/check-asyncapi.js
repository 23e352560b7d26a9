// Parses an AsyncAPI document, and checks the envelopes on standard input against its schemas.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Parser } from "@asyncapi/parser";
import Ajv from "ajv";

const { document, diagnostics } = await new Parser().parse(readFileSync(process.argv[2], "utf8"));
assert.deepEqual(diagnostics.filter(({ severity }) => severity <= 1), []);
assert.equal(document.version(), "3.0.0");
assert.deepEqual(document.servers().all().map((server) => server.protocol()), ["inproc", "nats"]);

const ajv = new Ajv({ strict: false, validateFormats: false });
const checks = new Map();
for (const channel of document.channels().all()) {
  checks.set(channel.address(), ajv.compile(channel.messages().all()[0].payload().json()));
}
let events = 0;
for await (const line of createInterface({ input: process.stdin })) {
  const event = JSON.parse(line);
  const check = checks.get(event.Type);
  assert(check(event), JSON.stringify(check.errors));
  assert(!check({ ...event, Payload: {} }));
  ++events;
}
console.log(`${checks.size} channels, ${events} events`);
