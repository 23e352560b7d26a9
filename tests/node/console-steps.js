// The steps that the console's stories share. It starts the browser, and reads the command line:
// STORY SERVICE_URL ADMIN_KEY [MORE...] [--firefox] [--ca FILE --certificate FILE]
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setDefaultCACertificates } from "node:tls";
import { parseArgs } from "node:util";
import { apiOf, startBrowser, startCable, startReceiver, until } from "./console-rig.js";

const { positionals, values: options } = parseArgs({
  allowPositionals: true,
  options: {
    firefox: { type: "boolean" },
    ca: { type: "string" },
    certificate: { type: "string" },
  },
});
const [story, service, adminKey, ...moreArguments] = positionals;
if (options.ca) setDefaultCACertificates([readFileSync(options.ca, "utf8")]);
export const api = apiOf(service, adminKey);
export const receiver = await startReceiver();
export const cable = await startCable(service);
const { browser, page, problems } = await startBrowser(cable.url, options);
export { adminKey, moreArguments, page };
export const isFirefox = options.firefox;
const expectedFailures = [];

export const main = page.getByRole("main");
export const dialog = page.locator("dialog[open]");
export const rows = main.locator("tbody tr");
export const see = (text, scope = page) => scope.getByText(text).first().waitFor();
export const button = (name, scope = main) => scope.getByRole("button", { name, exact: true });
export const link = (name, scope = main) => scope.getByRole("link", { name, exact: true });
export const region = (name) => main.getByRole("region", { name, exact: true });
export const seeBadge = (text, scope = main) =>
  scope.locator(".badge").getByText(text, { exact: true }).first().waitFor();
export const press = (name, scope) => button(name, scope).first().click();
export const isFocused = (locator) =>
  locator.evaluate((element) => element === document.activeElement);
export const subscribe = (settings, tenant) =>
  api("POST", "subscriptions", { endpoint: receiver.url, ...settings }, tenant);

export async function fill(label, text) {
  const field = page.getByLabel(label, { exact: true });
  // In Firefox, Playwright would append to what a number field holds.
  if (isFirefox) await field.clear();
  await field.fill(text);
}

export function publish(type, count = 1, { source = "shop", body = "{}", tenant } = {}) {
  const line = `{"Type":"${type}","Source":"${source}","Payload":${body}}\n`;
  return api("POST", "/v1/events", line.repeat(count), tenant);
}

export function awaitDead(count) {
  const dead = async () => (await api("GET", "dead-letters")).items.length;
  return until(`${count} were dead`, async () => (await dead()) === count);
}

export async function go(name) {
  await page.getByRole("navigation").getByRole("link", { name }).click();
  await main.getByRole("heading", { name, level: 1 }).waitFor();
}

export async function signIn(key) {
  await fill("Key", key);
  await page.keyboard.press("Enter");
}

export async function confirm(verb) {
  await press(verb, dialog);
  await dialog.waitFor({ state: "detached" });
}

/** A toast leaves by itself, perhaps before a busy machine has let the test look. */
function recordToasts() {
  window.toasts = [];
  new MutationObserver((changes) => {
    const added = changes.flatMap(({ target, addedNodes }) =>
      target.id === "toasts" ? [...addedNodes] : [],
    );
    window.toasts.push(...added.map((toast) => toast.textContent));
  }).observe(document, { childList: true, subtree: true });
}

export async function seeToast(part) {
  const isShown = () =>
    page.evaluate((text) => window.toasts.some((toast) => toast.includes(text)), part);
  await until(`a toast said "${part}"`, isShown);
}

export async function tabTo(locator) {
  const isAfterFocus = (element) =>
    document.activeElement.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_FOLLOWING;
  for (let presses = 0; !(await isFocused(locator)); ++presses) {
    assert(presses < 60, `Tab does not reach ${locator}`);
    await page.keyboard.press((await locator.evaluate(isAfterFocus)) ? "Tab" : "Shift+Tab");
  }
}

export async function takeSecret() {
  const secret = await dialog.getByLabel("Secret", { exact: true }).inputValue();
  await confirm("Done");
  await until("the secret left the page", async () => !(await page.content()).includes(secret));
  return secret;
}

/**
 * Chromium logs each failed request. This names those that a step provokes. It holds for the rest
 * of the story, because the log of a request can come at any time after the step.
 */
export function excuse(failure) {
  expectedFailures.push(failure);
}

/** Runs the story that the command line names. */
export async function run(stories) {
  try {
    await page.addInitScript(recordToasts);
    const response = await page.goto("/");
    const policy = response.headers()["content-security-policy"];
    assert.match(policy, /^default-src 'none'; .*require-trusted-types-for/);
    assert.doesNotMatch(policy, /unsafe/);
    await stories[story]();
    const isExpected = (problem) => expectedFailures.some((failure) => failure.test(problem));
    assert.deepEqual(
      problems.filter((problem) => !isExpected(problem)),
      [],
    );
    console.log("passed");
  } catch (error) {
    console.error(problems, await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
    cable.cut();
  }
}
