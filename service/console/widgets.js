// The parts that pages are made of.

import { h } from "./dom.js";
import { count, fromNow, messageOf } from "./format.js";
import { session } from "./session.js";

/** @import { Child } from "./types.js" */
/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/**
 * Shows a message that disappears by itself.
 * @param {string} text
 * @param {Tone} tone
 */
export function toast(text, tone = "good") {
  const element = h("p", { class: `toast ${tone}` }, text);
  document.getElementById("toasts")?.replaceChildren(element);
  setTimeout(() => element.remove(), tone === "good" ? 5000 : 12_000);
}

export function clearToast() {
  document.getElementById("toasts")?.replaceChildren();
}

/**
 * Runs the action unless the control is still busy with the last one. Disabling would lose focus.
 * A failure is dropped if the key or the tenant has changed meanwhile.
 * @param {Element} control
 * @param {() => unknown} action
 */
export async function whileBusy(control, action) {
  if (control.hasAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", "true");
  const { signal } = session;
  try {
    await action();
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    control.removeAttribute("aria-busy");
  }
}

/**
 * A button that reports its action's failure.
 * @param {string} label
 * @param {() => unknown} action
 * @param {string} style
 */
export function button(label, action, style = "") {
  /** @param {Event} event */
  const onclick = (event) =>
    whileBusy(/** @type {Element} */ (event.currentTarget), action).catch((error) =>
      toast(messageOf(error), "bad"),
    );
  return h("button", { type: "button", class: style, onclick }, label);
}

/**
 * @param {string} text
 * @param {Tone} tone
 */
export function badge(text, tone) {
  return h("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {Child} content
 * @param {Tone} tone
 */
export function notice(content, tone) {
  return h("p", { class: `notice ${tone}`, role: tone === "bad" && "alert" }, content);
}

/** @param {Child} content */
export function muted(content) {
  return h("span", { class: "muted" }, content);
}

/** @param {Child[]} controls */
export function actions(...controls) {
  return h("div", { class: "actions" }, controls);
}

/**
 * A count. Zero is dimmed.
 * @param {number} value
 */
export function figure(value) {
  return value === 0 ? muted("0") : count(value);
}

/** @param {string | null} time */
export function moment(time) {
  return time ? h("time", { datetime: time, title: time }, fromNow(time)) : muted("–");
}

/**
 * The time of a next attempt. It can have passed, as it does during an outage.
 * @param {string | null} time
 */
export function due(time) {
  return time && Date.parse(time) <= Date.now() ? "due now" : moment(time);
}

/**
 * @param {string[]} names
 * @param {string} whenNone
 */
export function chips(names, whenNone) {
  if (names.length === 0) return muted(whenNone);
  return h(
    "span",
    { class: "chips" },
    names.map((name) => h("code", {}, name)),
  );
}

/**
 * @param {Child} title
 * @param {Child} summary
 * @param {Child[]} controls
 */
export function pageHeader(title, summary, ...controls) {
  const text = h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, summary));
  return h("header", { class: "page-header" }, text, actions(controls));
}

/**
 * @param {string} title
 * @param {Child} content
 * @param {Child} [aside]
 */
export function card(title, content, aside) {
  const header = h("header", {}, h("h2", {}, title), aside);
  return h("section", { class: "card", "aria-label": title, "data-key": title }, header, content);
}

/**
 * A placeholder for content that is empty or could not be loaded.
 * @param {string} title
 * @param {Child} explanation
 * @param {Child} [nextStep]
 */
export function emptyState(title, explanation, nextStep) {
  const parts = [h("h3", {}, title), h("p", { class: "muted" }, explanation), nextStep];
  return h("div", { class: "empty", "data-key": title }, parts);
}

/** @param {Record<string, Child>} entries Those that are false are left out. */
export function facts(entries) {
  const pairs = Object.entries(entries).filter(([, value]) => value !== false);
  const items = pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl", { class: "facts" }, items);
}

/**
 * A column is its title, its cell, and the classes of both. One that is false is left out.
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string | number} keyOf
 * @param {([title: string, cell: (row: Row) => Child, style?: string] | false)[]} choices
 */
export function table(rows, keyOf, choices) {
  const columns = choices.filter((column) => column !== false);
  const titles = columns.map(([title, , style]) =>
    h("th", { scope: "col", class: style }, h("span", {}, title)),
  );
  const lines = rows.map((row) => {
    const cells = columns.map(([title, cell, style]) =>
      h("td", { class: style, "data-title": title }, h("div", {}, cell(row))),
    );
    return h("tr", { "data-key": keyOf(row) }, cells);
  });
  const parts = [h("thead", {}, h("tr", {}, titles)), h("tbody", {}, lines)];
  return h("div", { class: "table" }, h("table", {}, parts));
}
