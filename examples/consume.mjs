// Handles the events of a pull subscription. Usage: node consume.mjs NAME
import { setTimeout } from "node:timers/promises";

const url = `${process.env.BUSWAY_SERVER}/v1/m/eventing/subscriptions/${process.argv[2]}/`;
const headers = { Authorization: `Bearer ${process.env.BUSWAY_KEY}` };

/** @type {(action: string, body: object) => Promise<any>} */
const call = async (action, body) => {
  const request = { method: "POST", headers, body: JSON.stringify(body) };
  const response = await fetch(url + action, request);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
};

/** @type {(event: {Type: string, Payload?: unknown}) => Promise<void>} */
const handle = async (event) => console.log(event.Type, JSON.stringify(event.Payload));

for (;;) {
  try {
    /** @type {{ack: string[], retry: {lease: string, error: string}[]}} */
    const outcomes = { ack: [], retry: [] };
    for (const { lease, event } of (await call("pull", { max_events: 10 })).items) {
      try {
        await handle(event);
        outcomes.ack.push(lease);
      } catch (error) {
        outcomes.retry.push({ lease, error: String(error) });
      }
    }
    await call("settle", outcomes);
  } catch (error) {
    // What was not settled comes again.
    console.error(String(error));
    await setTimeout(1000);
  }
}
