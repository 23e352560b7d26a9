// The steps that the console's stories share. It reads STORY SERVICE_URL ADMIN_KEY from the
// command line, and starts the browser.
import assert from "node:assert/strict";
import { apiOf, startBrowser, startCable, startReceiver, until } from "./console-rig.js";

const [story, service, adminKey] = process.argv.slice(2);
export const api = apiOf(service, adminKey);
export const receiver = await startReceiver();
export const cable = await startCable(service);
const { browser, page, problems } = await startBrowser(cable.url);
export { adminKey, page };

export const main = page.getByRole("main");
export const dialog = page.locator("dialog[open]");
export const rows = main.locator("tbody tr");
export const see = (text, scope = page) => scope.getByText(text).first().waitFor();
export const button = (name, scope = main) => scope.getByRole("button", { name, exact: true });
export const press = (name, scope) => button(name, scope).first().click();
export const fill = (label, text) => page.getByLabel(label, { exact: true }).fill(text);
export const isFocused = (locator) =>
  locator.evaluate((element) => element === document.activeElement);
export const subscribe = (settings, tenant) =>
  api("POST", "subscriptions", { endpoint: receiver.url, ...settings }, tenant);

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

export async function takeSecret() {
  const secret = await dialog.getByLabel("Secret", { exact: true }).inputValue();
  await confirm("Done");
  await until("the secret left the page", async () => !(await page.content()).includes(secret));
  return secret;
}

/** Chromium logs each failed request. These are the ones that a step provoked. */
export function excuse(failure) {
  const others = problems.filter((problem) => !failure.test(problem));
  assert.deepEqual(others, []);
  problems.length = 0;
}

/** Runs the story that the command line names. */
export async function run(stories) {
  try {
    const response = await page.goto("/");
    const policy = response.headers()["content-security-policy"];
    assert.match(policy, /^default-src 'none'; .*require-trusted-types-for/);
    assert.doesNotMatch(policy, /unsafe/);
    await stories[story]();
    assert.deepEqual(problems, []);
    console.log("passed");
  } catch (error) {
    console.error(problems, await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
    cable.cut();
  }
}
