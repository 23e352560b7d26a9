// Usage: console-sessions.js leave SERVICE_URL ADMIN_KEY RESTORED_URL. The console shows nothing of
// a tenant, a key or a log that it has left. The second service runs on a copy of the first's data.
import assert from "node:assert/strict";
import { apiOf } from "./console-rig.js";
import {
  adminKey,
  api,
  cable,
  dialog,
  excuse,
  go,
  link,
  main,
  moreArguments,
  page,
  press,
  publish,
  receiver,
  rows,
  run,
  see,
  seeBadge,
  signIn,
  subscribe,
} from "./console-steps.js";

const restored = moreArguments[0];
const tenant = page.getByLabel("Tenant", { exact: true });
const channels = () => rows.locator("td.channel").allTextContents();

/** Opens a dead letter, and keeps the answer back while the user leaves. */
async function leaveWhileWaiting(leave) {
  const isEvent = (url) => url.pathname.endsWith("/eventing/events");
  const held = new Promise((resolve) => page.route(isEvent, resolve, { times: 1 }));
  await tenant.selectOption("acme");
  await press("order.private");
  const route = await held;
  const aborted = page.waitForEvent("requestfailed", (request) => request === route.request());
  await leave();
  await route.continue();
  await aborted;
  assert.equal(await dialog.count(), 0);
  assert.equal(await page.locator(".toast").count(), 0);
}

async function dropLateAnswers() {
  await api("POST", "/v1/tenants", { name: "acme" });
  await subscribe({}, "acme");
  receiver.status = 422;
  await publish("order.private", 1, { tenant: "acme" });
  await go("Dead letters");
  await leaveWhileWaiting(() => tenant.selectOption("default").then(() => see("No dead letters")));
  await leaveWhileWaiting(() => press("Sign out", page).then(() => see("Sign in to Busway")));
  await signIn(adminKey);
}

async function forgetDeletedTenant() {
  await tenant.selectOption("acme");
  await go("Events");
  await link("1").click();
  await see("order.private", main);
  cable.cut();
  await api("DELETE", "/v1/tenants/acme");
  await api("POST", "/v1/tenants", { name: "acme" });
  await publish("order.fresh", 2, { tenant: "acme" });
  cable.mend();
  await see("order.fresh", main);
  assert.doesNotMatch(await page.content(), /order\.private/);
  await go("Events");
  await link("2").waitFor();
  assert.deepEqual(await channels(), ["order.fresh", "order.fresh"]);
  excuse(/net::ERR_/);
}

async function startOverAfterRestore() {
  await tenant.selectOption("default");
  await publish("order.lost", 2);
  await see("order.lost", rows.filter({ has: link("4", page) }));
  await seeBadge("Live");
  cable.cut();
  // The restored log grows past the Seq that the tail has reached.
  await apiOf(restored, adminKey)("POST", "/v1/events", `{"Type":"order.new"}\n`.repeat(3));
  cable.mend(restored);
  await link("5").waitFor();
  assert.deepEqual(await channels(), [...Array(3).fill("order.new"), "backed.up", "backed.up"]);
  await see("restore from a backup", main);

  // The first service's log ends before that Seq.
  await seeBadge("Live");
  cable.cut();
  cable.mend();
  await see("order.lost", rows);
  assert.deepEqual(await channels(), ["order.lost", "order.lost", "backed.up", "backed.up"]);
  await seeBadge("Live");
  excuse(/net::ERR_/);
}

async function obeyPolicy() {
  const { id } = await subscribe({
    name: "clinic",
    endpoint: `${receiver.url}/?token=private`,
    role: "editor",
  });
  await api("POST", "policies", { channel: "med.*", role: "viewer" });
  await signIn((await api("POST", "/v1/keys", { role: "viewer" })).key);
  await see("The figures of 1 subscription are not shown");
  await go("Subscriptions");
  await see("Hidden", rows);
  await main.getByRole("link", { name: "clinic" }).click();
  await see("The figures of this subscription are not shown");
  assert.doesNotMatch(await page.content(), /token=/);
  await press("Sign out", page);
  await api("DELETE", `subscriptions/${id}`);
  await page.goto("/");
}

async function leave() {
  await obeyPolicy();
  await signIn(adminKey);
  await dropLateAnswers();
  await forgetDeletedTenant();
  await startOverAfterRestore();
}

await run({ leave });
