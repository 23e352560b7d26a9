// Usage: console-keyboard.js keyboard SERVICE_URL ADMIN_KEY. Uses the console with no pointer, from
// signing in to redriving a dead letter.
import assert from "node:assert/strict";
import { until } from "./console-rig.js";
import {
  adminKey,
  awaitDead,
  button,
  dialog,
  isFocused,
  link,
  main,
  page,
  publish,
  receiver,
  region,
  rows,
  run,
  see,
  seeBadge,
  seeToast,
  tabTo,
} from "./console-steps.js";

const labelled = (label) => page.getByLabel(label, { exact: true });

async function activate(control) {
  await tabTo(control);
  const outline = await control.evaluate((element) => getComputedStyle(element).outlineStyle);
  assert.notEqual(outline, "none", "the focus can be seen");
  await page.keyboard.press("Enter");
}

async function type(label, text) {
  await tabTo(labelled(label));
  await page.keyboard.type(text);
}

async function open(name) {
  await activate(page.getByRole("navigation").getByRole("link", { name }));
  await main.getByRole("heading", { name, level: 1 }).waitFor();
}

async function createWebhook() {
  await open("Subscriptions");
  await activate(button("New webhook"));
  await type("Name", "billing");
  await type("Endpoint", receiver.url);
  await activate(dialog.getByText("More settings"));
  await type("Headers", "X-Team: shop");
  await activate(button("Create", dialog));
  await see("Save the signing secret");
  await activate(button("Done", dialog));
  await dialog.waitFor({ state: "detached" });
}

async function findAndRedrive() {
  receiver.status = 422;
  const [{ id }] = (await publish("order.paid")).results;
  await awaitDead(1);
  await open("Events");
  await seeBadge("Live");
  await publish("user.joined");
  await link("2").waitFor();
  await type("Event ID", id);
  await page.keyboard.press("Enter");
  await see("Search results");
  assert(await isFocused(labelled("Event ID")), "a search keeps the focus in its field");
  await activate(link("1", rows));
  await activate(button("Discard"));
  await see("Discard 1 dead letter?");
  await page.keyboard.press("Escape");
  await dialog.waitFor({ state: "detached" });
  assert(await isFocused(button("Discard")), "the focus comes back from a dialog");

  await awaitDead(2);
  receiver.status = 200;
  await activate(button("Redrive"));
  await seeBadge("Delivered");
  assert.equal(receiver.accepted[0].headers["x-team"], "shop");
}

async function redriveTheRest() {
  await open("Dead letters");
  await see(/^1$/, region("By subscription"));
  await activate(button("Redrive all"));
  await activate(button("Redrive", dialog));
  await seeToast("Queued 1 dead letter again.");
  await until("it arrived", () => receiver.accepted.length === 2);
}

async function readCatalog() {
  await open("Catalog");
  await type("Search the catalog", "cost.sampled");
  await activate(button("cost.sampled"));
  await activate(dialog.getByText("JSON Schema"));
  await see("CostSample", dialog);
  await activate(button("Close", dialog));
}

async function keyboard() {
  await type("Key", adminKey);
  await page.keyboard.press("Enter");
  await see("No subscriptions yet");
  await createWebhook();
  await findAndRedrive();
  await redriveTheRest();
  await readCatalog();
  await activate(button("Sign out", page));
  await see("Sign in to Busway");
}

await run({ keyboard });
