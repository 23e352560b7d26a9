// Usage: console.js STORY SERVICE_URL ADMIN_KEY. Uses the console in a browser, as a person would.
import assert from "node:assert/strict";
import { until } from "./console-rig.js";
import {
  adminKey,
  api,
  awaitDead,
  button,
  cable,
  confirm,
  dialog,
  excuse,
  fill,
  go,
  isFirefox,
  isFocused,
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
  tabTo,
  takeSecret,
} from "./console-steps.js";
import { verify } from "./verify-webhook.js";

const hostile = `<img src=/x onerror=alert(1)><script>alert(1)</script>`;
const payload = `{"z":9007199254740993,"10":1.50,"2":[],"note":"${hostile} \\"}, \\\\"}`;

function assertSigned(secret, { headers, body }) {
  assert(verify(secret, headers["x-olivares-signature"], body));
}

async function createSubscription() {
  await go("Subscriptions");
  await press("New webhook");
  await fill("Name", "billing");
  await fill("Endpoint", receiver.url);
  await fill("Channels", "order..paid");
  await press("Create", dialog);
  await see("“Channels”: the pattern", dialog.getByRole("alert"));
  excuse(/status of 400/);
  await fill("Channels", "order.*");
  await dialog.getByText("More settings").click();
  await fill("Headers", "X-Team: a: b");
  await press("Create", dialog);
  return takeSecret();
}

async function failAndRedrive(secret) {
  receiver.status = 500;
  await press("Test");
  await seeToast("The test event failed: the endpoint answered 500");
  await publish("order.paid", 4, { body: payload });
  await awaitDead(4);
  // The history is stored after the dead letter, and a dialog reads it only once.
  for (const seq of [1, 2, 3, 4]) {
    const attempts = async () => (await api("GET", `deliveries?event_seq=${seq}`)).items[0].history;
    await until("its attempts were recorded", async () => (await attempts()).length === 3);
  }
  await go("Dead letters");
  const letters = main.getByRole("region", { name: "Letters" }).locator("tbody tr");
  await letters.nth(3).waitFor();
  await see(/^4$/, region("By subscription"));
  await seeBadge("None delivered");
  assert.match(await letters.first().innerText(), /billing\s.*500.*\s3\s/s);
  await press("order.paid");
  await see('"z": 9007199254740993', dialog);
  assert.equal(await dialog.locator("tbody tr").count(), 3);
  await confirm("Close");

  await press("Discard", letters.filter({ hasText: "Seq 4" }));
  await see("Discard 1 dead letter?");
  await confirm("Discard");
  await letters.nth(3).waitFor({ state: "detached" });
  await see(/^3$/, region("By subscription"));
  receiver.status = 200;
  await press("Redrive", letters.first());
  await until("one arrived", () => receiver.accepted.length === 1);
  await letters.nth(2).waitFor({ state: "detached" });
  await see(/^2$/, main.getByRole("region", { name: "By subscription" }));
  await press("Redrive all");
  await see("Redrive 2 dead letters?");
  await confirm("Redrive");
  await until("all arrived", () => receiver.accepted.length === 3);
  await see("No dead letters");
  assert.deepEqual(receiver.accepted.map(({ body }) => JSON.parse(body).Seq).sort(), [1, 2, 3]);
  for (const arrival of receiver.accepted) {
    assertSigned(secret, arrival);
    assert.equal(arrival.headers["x-team"], "a: b");
  }
}

async function manageSubscription() {
  await go("Subscriptions");
  await main.getByRole("link", { name: "billing" }).click();
  await rows.filter({ hasText: "Delivered" }).nth(2).waitFor();
  await press("Rotate secret");
  await press("Rotate", dialog);
  const secret = await takeSecret();
  await press("Replay");
  await fill("From Seq", "4");
  await press("Count", dialog);
  await see("Replay 1 event?", dialog);
  await confirm("Replay");
  await until("the replay arrived", () => receiver.accepted.length === 4);
  assertSigned(secret, receiver.accepted[3]);
  await press("Edit");
  await fill("Name", "invoices");
  await confirm("Save");
  await press("Pause");
  await see("Paused", main.getByRole("heading", { name: "invoices" }));
  await publish("order.paid", 7);
  await see(/^Backlog7$/, main);
  await press("Delete");
  await see("7 waiting events and 0 dead letters", dialog);
  await confirm("Delete");
  await see("No subscriptions yet");
  assert.deepEqual((await api("GET", "subscriptions")).items, []);
  // Its page may have refreshed while it was being deleted.
  excuse(/status of 404/);
}

async function recover() {
  await signIn(adminKey);
  await see("No subscriptions yet");
  await failAndRedrive(await createSubscription());
  await manageSubscription();
}

async function readHostileEvent() {
  await publish("order.paid", 1, { source: hostile, body: payload });
  await see(hostile, rows);
  await tabTo(link("1"));
  await publish("order.paid");
  await seeBadge("Paused while you are in the list, 1 new");
  await page.keyboard.press("Enter");
  const shown = await region("Event").locator("pre").textContent();
  assert(
    shown.replace(/\n */g, "").replaceAll('": ', '":').endsWith(`"Payload":${payload}}`),
    shown,
  );
  assert.equal(await page.locator("main img, body script").count(), 0);
  await page.goBack();
  await rows.nth(1).waitFor();
}

async function clickUnderTraffic() {
  await rows.nth(4).hover();
  await publish("order.paid", 500);
  await seeBadge("Paused while you are in the list, 500 new");
  await page.mouse.down();
  await page.mouse.up();
  await main.getByRole("heading", { name: "Event 10002" }).waitFor();
}

async function filterAndReconnect() {
  await fill("Channels", "a..b");
  await page.keyboard.press("Enter");
  await see("a..b", main.getByRole("alert"));
  excuse(/status of 400/);
  await fill("Channels", "user.*");
  await page.keyboard.press("Enter");
  await see("Waiting for a matching event");
  await publish("user.joined");
  await rows.first().waitFor();
  cable.cut();
  await seeBadge("Reconnecting");
  await see("The service cannot be reached");
  await publish("order.paid");
  await publish("user.left", 2);
  cable.mend();
  await link("6").waitFor();
  assert.deepEqual(await rows.getByRole("link").allTextContents(), ["6", "5", "3"]);
  await page.getByRole("alert").waitFor({ state: "detached" });
  excuse(/net::ERR_/);
}

async function searchCatalog() {
  const line = { properties: { sku: { type: "string", description: hostile } }, required: ["sku"] };
  const properties = {
    lines: { type: "array", items: { $ref: "#/$defs/line" } },
    parent: { $ref: "#" },
  };
  await api("POST", "schemas", {
    type: "order.sent",
    json_schema: { type: "object", properties, $defs: { line } },
  });
  await go("Catalog");
  for (const [search, channel, cells] of [
    ["SKU", "order.sent", ["lines[].sku", "string", "yes", hostile]],
    [
      "costmicro model",
      "cost.sampled",
      ["SessionRef", "string", "no", "The session that used it."],
    ],
  ]) {
    await fill("Search the catalog", search);
    await see("No channel matches");
    assert.deepEqual(await rows.getByRole("button").allTextContents(), [channel]);
    await press(channel);
    const row = dialog.locator("tbody tr").filter({ hasText: cells[0] });
    await row.waitFor();
    assert.deepEqual(await row.locator("td").allTextContents(), cells);
    await confirm("Close");
  }
}

async function watch() {
  await signIn(adminKey);
  await see("No subscriptions yet");
  await tabTo(page.getByRole("link", { name: "Events" }));
  await page.keyboard.press("Enter");
  await see("Waiting for events");
  await readHostileEvent();
  await filterAndReconnect();

  await subscribe({ name: hostile, enabled: false });
  await go("Events");
  await link("4").waitFor();
  await seeBadge("Live");
  await press("Pause");
  await publish("order.paid", 10_000);
  await see("Paused, 10,000 new");
  assert.equal(await rows.count(), 6);
  await press("Resume");
  await see("10006", rows.first());
  assert.equal(await rows.count(), 100);
  await clickUnderTraffic();

  await go("Overview");
  await rows.filter({ hasText: hostile }).filter({ hasText: "10,500" }).waitFor();
  await see(/peak [1-9]/, main.getByRole("region", { name: "Events in" }));
  await see("peak 0", main.getByRole("region", { name: "Deliveries out" }));
  await searchCatalog();
}

async function switchTenantAndDiscard() {
  await go("Dead letters");
  await see("No dead letters");
  const tenant = page.getByLabel("Tenant", { exact: true });
  await tenant.press("ArrowUp");
  await see(/^Page 1$/);
  assert(await isFocused(tenant));
  await see(/^110$/, main.getByRole("region", { name: "By subscription" }));
  await press("Next");
  await see(/^Page 2$/);
  assert.equal(await button("Redrive").count(), 10);
  await press("Discard all");
  await see("Discard 110 dead letters?");
  await page.keyboard.press("Enter");
  await dialog.waitFor({ state: "detached" });
  await press("Discard all");
  await confirm("Discard");
  await seeToast("Discarded 110 dead letters.");
  await see("No dead letters");
}

async function checkLooks() {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.getByLabel("Theme").selectOption("Dark");
  await page.reload();
  await see("No dead letters");
  const dark = await background();
  assert.notEqual(dark, light);
  await page.getByLabel("Theme").selectOption("System");
  assert.equal(await background(), light);
  if (!isFirefox) {
    await page.emulateMedia({ colorScheme: "dark" });
    assert.equal(await background(), dark);
  }
  await page.setViewportSize({ width: 375, height: 700 });
  for (const [name, part] of [
    ["Overview", "partner"],
    ["Events", "order.paid"],
    ["Subscriptions", "partner"],
    ["Catalog", "cost.sampled"],
  ]) {
    await go(name);
    await see(part, rows);
    assert((await page.evaluate(() => document.documentElement.scrollWidth)) <= 375, name);
  }
}

async function access() {
  await api("POST", "/v1/tenants", { name: "acme" });
  const { id } = await subscribe({ name: "partner" }, "acme");
  receiver.status = 422;
  await publish("order.paid", 110, { tenant: "acme" });
  await signIn("not-a-key");
  await see("the key is not known", page.getByRole("alert"));
  excuse(/status of 401/);
  await signIn(adminKey);
  await switchTenantAndDiscard();
  await checkLooks();
  assert(!JSON.stringify(await page.context().storageState()).includes(adminKey));
  await page.goto("/#/subscriptions/none");
  await see("there is no subscription", main.getByRole("alert"));
  await page.goto(`/#/subscriptions/${id}`);
  await see("Settings");
  excuse(/status of 404/);

  const controls = { viewer: [], editor: ["Test", "Pause", "Edit", "Rotate secret"] };
  let key;
  for (const [role, allowed] of Object.entries(controls)) {
    key = await api("POST", "/v1/keys", { tenant: "acme", role });
    await press("Sign out", page);
    assert.equal(await page.evaluate(() => sessionStorage.length), 0);
    await signIn(key.key);
    await see("Settings");
    assert.deepEqual(await main.locator(".actions button").allTextContents(), allowed);
    assert(await page.getByLabel("Tenant", { exact: true }).isDisabled());
  }
  await api("DELETE", `/v1/keys/${key.id}`, undefined, "acme");
  await see("no longer accepts your key");
  excuse(/status of 401/);
}

await run({ recover, watch, access });
