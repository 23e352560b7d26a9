// Usage: console-history.js history SERVICE_URL ADMIN_KEY. The console finds any event of the log,
// and says what became of it.
import assert from "node:assert/strict";
import { until } from "./console-rig.js";
import {
  adminKey,
  api,
  awaitDead,
  confirm,
  dialog,
  excuse,
  fill,
  go,
  link,
  main,
  page,
  press,
  publish,
  receiver,
  region,
  rows,
  run,
  see,
  seeBadge,
  seeToast,
  signIn,
  subscribe,
  takeSecret,
} from "./console-steps.js";
import { verify } from "./verify-webhook.js";

const reply = "<b>unknown customer</b>";
const order = {
  ID: "order/17 & co",
  Type: "order.paid",
  Subject: "customer 5",
  Time: "2026-06-01T12:00:00Z",
};
const fate = (name) =>
  region("Deliveries")
    .getByRole("listitem")
    .filter({ has: link(name, page) });

/** That many hours from now, in the browser's zone. */
function inHours(hours) {
  return new Date(Date.now() + (hours + 5.5) * 3_600_000).toJSON().slice(0, 16);
}

async function search(criteria) {
  const before = await main.getByRole("search").elementHandle();
  for (const label of [
    "Channels",
    "Event ID",
    "Subject",
    "Logged from",
    "Logged until",
    "Jump to Seq",
  ]) {
    await fill(label, criteria[label] ?? "");
  }
  await press("Search");
  await before.waitForElementState("hidden");
}

function seeRows(newest, oldest) {
  const expected = Array.from({ length: newest - oldest + 1 }, (_, index) => newest - index).join();
  const shown = async () => (await rows.getByRole("link").allTextContents()).join();
  return until(`Seq ${newest} to ${oldest} were listed`, async () => (await shown()) === expected);
}

async function turnPages() {
  await go("Events");
  await seeRows(10_101, 10_002);
  await link("Older").click();
  await seeRows(10_001, 9902);
  await search({ "Jump to Seq": "150" });
  await seeRows(150, 51);
  await link("Older").click();
  await seeRows(50, 1);
  assert.equal(await link("Older").count(), 0);
  await link("Newer").click();
  await seeRows(150, 51);
  await search({ "Jump to Seq": "99999" });
  await seeRows(10_101, 10_002);
}

async function searchWholeLog() {
  await search({ "Logged until": inHours(-1) });
  await see("No event matches");
  await search({ "Event ID": "order" });
  await see("No event matches");
  for (const criteria of [
    { Channels: "order.*" },
    { Subject: order.Subject, "Logged from": inHours(-1), "Logged until": inHours(1) },
    { "Event ID": order.ID },
  ]) {
    await search(criteria);
    await seeRows(1, 1);
  }
  await see("2026-06-01 17:30:00.000", rows);
}

async function readFate() {
  await link("1").click();
  for (const [name, status] of Object.entries({
    billing: "Dead",
    later: "Waiting",
    users: "Filtered out",
    outsider: "Denied",
  })) {
    await seeBadge(status, fate(name));
  }
  const attempts = fate("billing").locator("tbody tr");
  await see(reply, attempts.filter({ hasText: "422" }));
  receiver.status = 200;
  await press("Redrive", fate("billing"));
  await seeBadge("Delivered", fate("billing"));
  await see("HTTP 200", attempts.nth(1));
  await see(reply, attempts.first());
}

async function rotateAndReplay(oldSecret) {
  await link("billing").click();
  await press("Rotate secret");
  await dialog.getByLabel("Keep the old secret").selectOption("1 day");
  await press("Rotate", dialog);
  const newSecret = await takeSecret();
  await see(/^Old secret expiresin 2[34] h$/);

  await press("Replay");
  await press("Count", dialog);
  await see("give one of “From Seq” and “Logged from”", dialog);
  excuse(/status of 400/);
  await fill("Logged from", inHours(1));
  await press("Count", dialog);
  await see("That range has no event", dialog);
  await fill("Logged from", inHours(-1));
  await press("Count", dialog);
  // On a busy machine, the count may stop before the end of the log.
  await see(/^Replay (at least )?1 event\?$/, dialog);
  assert.equal(receiver.accepted.length, 1);
  await confirm("Replay");
  await seeToast("Replaying");
  await until("the replay arrived", () => receiver.accepted.length === 2);
  const { headers, body } = receiver.accepted[1];
  for (const secret of [oldSecret, newSecret])
    assert(verify(secret, headers["x-olivares-signature"], body));
}

async function readAsViewer() {
  await press("Sign out", page);
  await page.goto("/#/events/1");
  await signIn((await api("POST", "/v1/keys", { role: "viewer" })).key);
  await seeBadge("Replay", fate("billing"));
  await see("422", fate("billing"));
  assert.doesNotMatch(await page.content(), /unknown customer/);
  assert.equal(await region("Deliveries").getByRole("button").count(), 0);
  await page.goto("/#/events/20000");
  await see("The log has no such event yet");
  excuse(/status of 404/);
}

async function history() {
  const event_types = ["order.*"];
  const { secret } = await subscribe({ name: "billing", event_types });
  await subscribe({ name: "later", event_types, enabled: false });
  await subscribe({ name: "users", event_types: ["user.*"] });
  const outsider = await subscribe({ name: "outsider", event_types });
  await api("POST", "policies", { subscription: outsider.id });
  Object.assign(receiver, { status: 422, reply });
  await api("POST", "/v1/events", order);
  await publish("page.viewed", 10_000);
  // The newest page is too large for one answer, and for one request through nginx.
  for (const count of [50, 50])
    await publish("page.viewed", count, { body: `"${"x".repeat(12_000)}"` });
  await awaitDead(1);
  await signIn(adminKey);
  await turnPages();
  await searchWholeLog();
  await readFate();
  await rotateAndReplay(secret);
  await readAsViewer();
}

await run({ history });
