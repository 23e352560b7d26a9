// Usage: console-outage.js outage SERVICE_URL ADMIN_KEY NODE_PID SERVER_PID SERVER_PID SERVER_PID.
// The console outlasts the loss of a node and of a NATS server, and admits the loss of a majority.
// The URL is that of a proxy to two nodes.
import assert from "node:assert/strict";
import { until } from "./console-rig.js";
import {
  adminKey,
  api,
  excuse,
  go,
  link,
  moreArguments,
  page,
  rows,
  run,
  see,
  seeBadge,
  signIn,
} from "./console-steps.js";

const [node, ...servers] = moreArguments.map(Number);

/** The ID makes it safe to publish again while the cluster elects its leaders. */
async function publishAndSee(seq) {
  const event = { ID: `order-${seq}`, Type: "order.paid" };
  await until("it was stored", () => api("POST", "/v1/events", event).catch(() => false));
  await link(String(seq)).waitFor();
  await seeBadge("Live");
}

async function outage() {
  excuse(/status of 50\d|net::ERR_/);
  await signIn(adminKey);
  await see("NATS, 2 nodes");
  await go("Events");
  await publishAndSee(1);

  for (const id of [node, servers[0]]) process.kill(id, "SIGKILL");
  await publishAndSee(2);
  await see("NATS, 1 node");

  process.kill(servers[1], "SIGSTOP");
  process.kill(servers[2], "SIGSTOP");
  await seeBadge("Reconnecting");
  await see("Not up to date", page.getByRole("alert"));
  process.kill(servers[1], "SIGCONT");
  process.kill(servers[2], "SIGCONT");
  await publishAndSee(3);
  assert.deepEqual(await rows.getByRole("link").allTextContents(), ["3", "2", "1"]);
}

await run({ outage });
