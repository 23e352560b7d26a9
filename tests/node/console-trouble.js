// Usage: console-trouble.js trouble SERVICE_URL ADMIN_KEY. The console never shows as healthy what
// is failing, or as absent what is hidden or out of reach.
import assert from "node:assert/strict";
import { startReceiver, until } from "./console-rig.js";
import {
  api,
  awaitDead,
  cable,
  excuse,
  fill,
  go,
  link,
  main,
  page,
  press,
  publish,
  region,
  rows,
  run,
  see,
  seeBadge,
  signIn,
  subscribe,
} from "./console-steps.js";

const row = (name) => rows.filter({ has: link(name, page) });

async function subscribeAnswering(status, name, settings) {
  const receiver = Object.assign(await startReceiver(), { status });
  return subscribe({ name, endpoint: receiver.url, event_types: ["order.*"], ...settings });
}

async function arrange() {
  await api("POST", "schemas", { type: "salary.paid", least_role: "admin" });
  await subscribeAnswering(422, "payroll", { event_types: ["salary.*"], role: "admin" });
  await subscribeAnswering(200, "outsider", { event_types: ["salary.*"] });
  await subscribeAnswering(200, "healthy");
  await subscribeAnswering(410, "gone");
  const { id } = await subscribeAnswering(503, "down");
  await publish("salary.paid", 7);
  await publish("order.paid", 20);
  await until(
    "an outage began",
    async () => (await api("GET", `subscriptions/${id}`)).state === "failing",
  );
  await awaitDead(7);
}

async function readStates() {
  await go("Subscriptions");
  const states = {
    payroll: "None delivered",
    outsider: "All denied",
    healthy: "Active",
    gone: "Suspended",
    down: "Failing",
  };
  for (const [name, state] of Object.entries(states)) await seeBadge(state, row(name));
  await link("7", row("outsider")).click();
  await see("The latest count was 7", region("Letters"));
  await go("Subscriptions");
  await link("down").click();
  await see("Its endpoint is failing");
  await go("Subscriptions");
  await link("gone").click();
  await see(/Suspended, because .*410/);
}

async function missHiddenEvents() {
  await go("Dead letters");
  await see(/^7$/, region("By subscription"));
  await see("your key may not read", region("Letters"));
  assert.equal(await main.getByText("No dead letters").count(), 0);
  await page.goto("/#/events/1");
  await see("Your key may not read this event");
  excuse(/status of 404/);
  await page.goto("/#/bus");
  await see("Only the admin key");
  assert.equal(await link("Bus", page).count(), 0);

  await go("Events");
  await fill("Channels", "salary.paid");
  await press("Search");
  await see("Your key may not read salary.paid");
  await see("No match that your key may read");
}

async function loseService() {
  await seeBadge("Live");
  // The stream stays open, as it does while the service cannot reach its store.
  await page.route("**/v1/status", (route) => route.abort());
  await seeBadge("Reconnecting");
  await page.unroute("**/v1/status");
  await seeBadge("Live");

  for (const [criteria, first] of [
    ["type=order.*", "27"],
    ["type=order.*&seq=10", "10"],
  ]) {
    cable.cut();
    await page.goto(`/#/events?${criteria}`);
    await see("The search is interrupted");
    assert.equal(await main.locator(".empty").count(), 0);
    cable.mend();
    await link(first, rows.first()).waitFor();
  }
  excuse(/net::ERR_/);
}

async function trouble() {
  await arrange();
  await signIn((await api("POST", "/v1/keys", { role: "viewer" })).key);
  await readStates();
  await missHiddenEvents();
  await loseService();
}

await run({ trouble });
