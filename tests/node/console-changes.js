// Usage: console-changes.js STORY SERVICE_URL ADMIN_KEY. The console changes only what its user
// edited, counted or clicked.
import assert from "node:assert/strict";
import { startReceiver, until } from "./console-rig.js";
import {
  adminKey,
  api,
  awaitDead,
  button,
  confirm,
  dialog,
  excuse,
  fill,
  go,
  isFirefox,
  link,
  main,
  page,
  press,
  publish,
  receiver,
  rows,
  run,
  see,
  seeToast,
  signIn,
  subscribe,
  takeSecret,
} from "./console-steps.js";

const letters = main.getByRole("region", { name: "Letters" }).locator("tbody tr");
const changes = [];
page.on("request", (request) => request.method() !== "GET" && changes.push(request));

async function openEditor() {
  await press("Edit");
  await dialog.getByText("More settings").click();
}

async function editSettings(path) {
  await openEditor();
  await api("PATCH", path, { event_types: ["order.*"], max_in_flight: 1 });
  await fill("Name", "invoices");
  await confirm("Save");
  const { name, max_in_flight } = await api("GET", path);
  assert.deepEqual([name, max_in_flight], ["invoices", 1]);

  await main.getByRole("heading", { name: "invoices" }).waitFor();
  await openEditor();
  await fill("Sources", `${await page.getByLabel("Sources").inputValue()}\nshop`);
  await confirm("Save");
  const { match_sources, event_types } = await api("GET", path);
  assert.deepEqual([match_sources, event_types], [["Acme, Inc.", "shop"], ["order.*"]]);

  await openEditor();
  await api("PATCH", path, { event_types: ["order.*", "user.*"] });
  await fill("Channels", "order.*, refund.*");
  await press("Save", dialog);
  await see("“Channels” was changed by someone else", dialog);
  await confirm("Cancel");
}

async function editHeaders(path) {
  await openEditor();
  await fill("Headers", "X-New: 3");
  await page.getByLabel("Remove X-Old").check();
  await confirm("Save");
  assert.deepEqual((await api("GET", path)).header_names, ["X-Token", "X-New"]);

  const elsewhere = await startReceiver();
  await see("X-New", main);
  await press("Edit");
  await fill("Endpoint", elsewhere.url);
  await press("Save", dialog);
  await see("X-Token, X-New", dialog.getByRole("alert"));
  excuse(/status of 409/);
  await fill("Headers", "X-Token: again");
  await page.getByLabel("Remove X-New").check();
  await confirm("Save");
  await api("POST", `${path}/test`);
  const { headers } = elsewhere.accepted[0];
  assert.deepEqual([headers["x-token"], headers["x-new"]], ["again", undefined]);
  await api("PATCH", path, { endpoint: receiver.url, headers: { "X-Token": null } });
}

async function keepSecret() {
  await press("Rotate secret");
  await press("Rotate", dialog);
  await see("Save the signing secret");
  for (let presses = 0; presses < 3; ++presses) await page.keyboard.press("Escape");
  await page.goBack();
  await main.getByRole("heading", { name: "Subscriptions", includeHidden: true }).waitFor();
  assert.match(await takeSecret(), /^olvw_/);
}

/** The second click comes when the first has had its effect, as it does on a quick service. */
async function doubleClick(control, effect) {
  const before = changes.length;
  if (isFirefox) {
    // WebDriver BiDi cannot say which click of a series one is, so both are sent together.
    await control.dblclick();
    await effect();
  } else {
    await control.hover();
    for (const clickCount of [1, 2]) {
      await page.mouse.down({ clickCount });
      await page.mouse.up({ clickCount });
      await effect();
    }
  }
  // Any request that the second click made has started before this one ends.
  await page.evaluate(() => fetch("/healthz").then((response) => response.text()));
  assert.equal(changes.length - before, 1);
}

async function actOnce() {
  const isIdle = () => main.locator("[aria-busy]").waitFor({ state: "detached" });
  await doubleClick(button("Test"), () => seeToast("was delivered").then(isIdle));
  await doubleClick(button("Pause"), () => button("Resume").waitFor().then(isIdle));
  await page.keyboard.down("Enter");
  await button("Pause").waitFor().then(isIdle);
  const before = changes.length;
  await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");

  receiver.status = 422;
  await publish("order.paid", 6);
  await awaitDead(6);
  await go("Dead letters");
  await see(/^6$/, main.getByRole("region", { name: "By subscription" }));
  assert.equal(changes.length, before);
  receiver.status = 200;
  await doubleClick(button("Redrive").first(), () => letters.nth(5).waitFor({ state: "detached" }));
  await until("it arrived after the test event", () => receiver.accepted.length === 2);
}

async function discardOnlyThoseCounted(id) {
  receiver.status = 422;
  await press("Discard all");
  await see("Discard 5 dead letters?");
  await api("POST", "dead-letters/purge", { subscription: id, limit: 2 });
  await publish("order.late", 3);
  await awaitDead(6);
  await confirm("Discard");
  await seeToast("Discarded 3 dead letters.");
  const { items } = await api("GET", "dead-letters");
  assert.deepEqual(
    items.map((item) => item.event_type),
    Array(3).fill("order.late"),
  );
}

async function change() {
  const { id } = await subscribe({
    name: "billing",
    match_sources: ["Acme, Inc."],
    headers: { "X-Token": "1", "X-Old": "2" },
  });
  await signIn(adminKey);
  await go("Subscriptions");
  await main.getByRole("link", { name: "billing" }).click();
  await editSettings(`subscriptions/${id}`);
  await editHeaders(`subscriptions/${id}`);
  await keepSecret();
  await actOnce();
  await discardOnlyThoseCounted(id);
}

async function pullSubscription() {
  await go("Subscriptions");
  await press("New pull subscription");
  await fill("Name", "jobs");
  await confirm("Create");
  await see("by subject");
  await see("Pulled by consumers");
  await see("--name jobs");
  assert.equal((await button("Test").count()) + (await button("Rotate secret").count()), 0);
  await openEditor();
  await fill("Channels", "job.*");
  await fill("Events leased at once", "0");
  await press("Save", dialog);
  await see("“Events leased at once” must be", dialog);
  excuse(/status of 400/);
  await fill("Events leased at once", "5");
  await confirm("Save");
  const [{ event_types, max_in_flight }] = (await api("GET", "subscriptions")).items;
  assert.deepEqual([event_types, max_in_flight], [["job.*"], 5]);

  const [{ id }] = (await publish("job.due")).results;
  await press("Waiting");
  await see(id, rows);
  const { items } = await api("POST", "subscriptions/jobs/pull", {
    wait_ms: 60_000,
    lease_ms: 600_000,
  });
  await api("POST", "subscriptions/jobs/settle", { ack: [items[0].lease] });
  await see("Nothing is waiting");
  await press("Delivered");
  await see("Acknowledged", rows.filter({ hasText: id }));
}

async function ownEvents() {
  await signIn(adminKey);
  await go("Events");
  await link("1").click();
  await see('"item": "tea"', main);

  await go("Catalog");
  await press("order");
  await see("shop.Order", dialog);
  const cells = await dialog.locator("td:nth-child(-n + 2)").allTextContents();
  assert.deepEqual(cells, ["number", "int64", "item", "string"]);
  await confirm("Close");

  await pullSubscription();
}

await run({ change, ownEvents });
