// Labelled controls, and forms that show why they were refused.

import { h, render } from "./dom.js";
import { localTime, messageOf } from "./format.js";
import { notice, toast, whileBusy } from "./widgets.js";

/** @import { Attributes } from "./dom.js" */
/** @import { Child } from "./types.js" */
/** @typedef {Record<string, string>} Values */

/**
 * @param {string} label
 * @param {HTMLElement} control It must have a name.
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  control.id = `field-${control.getAttribute("name")}`;
  const help = hint && h("small", { id: `${control.id}-hint`, class: "muted" }, hint);
  if (help) control.setAttribute("aria-describedby", help.id);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, help);
}

/**
 * @param {string} name
 * @param {Attributes} [attributes]
 */
export function input(name, attributes) {
  return h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes });
}

/**
 * Takes a time in the browser's time zone, to the second.
 * @param {string} name
 * @param {string} time
 */
export function timeInput(name, time = "") {
  const value = localTime(time).slice(0, 19).replace(" ", "T");
  return input(name, { type: "datetime-local", step: 1, max: "9999-12-31T00:00", value });
}

/**
 * The start or the end of the second that a time input holds, as the API takes it.
 * @param {string} value
 * @param {"start" | "end"} edge
 */
export function timeIn(value, edge) {
  return value ? new Date(Date.parse(value) + (edge === "end" ? 999 : 0)).toJSON() : undefined;
}

/**
 * @param {string[]} choices
 * @param {string} [chosen]
 */
export function options(choices, chosen) {
  return choices.map((value) =>
    h("option", { value, selected: value === chosen, "data-key": value }, value),
  );
}

/**
 * @param {HTMLFormElement} element
 * @returns {Values}
 */
function valuesOf(element) {
  const entries = [...new FormData(element)].map(([name, value]) => [name, String(value).trim()]);
  return Object.fromEntries(entries);
}

/**
 * The error's message, with the label of a control in place of its name in the API. A name that is
 * also an ordinary word is replaced only at the start, and quoted text is left alone.
 * @param {HTMLFormElement} element
 * @param {unknown} error
 */
export function labelledMessage(element, error) {
  const names = /"(?:[^"\\]|\\.)*"|^(?!each of )[a-z]+\b|\b[a-z]+(?:_[a-z]+)+\b/g;
  return messageOf(error).replace(names, (name) => {
    const label = element.querySelector(`label[for="field-${CSS.escape(name)}"]`);
    // The field may be folded away.
    label?.closest("details")?.setAttribute("open", "");
    return label ? `“${label.textContent}”` : name;
  });
}

/**
 * @param {Child} fields
 * @param {Child} buttons One of them submits.
 * @param {(values: Values, initial: Values) => unknown} submit What it throws is shown above the
 *   buttons.
 */
export function form(fields, buttons, submit) {
  const refusal = h("div", { class: "refusal" });
  const element = h("form", { class: "form" }, fields, refusal, h("footer", {}, buttons));
  const initial = valuesOf(element);
  element.onsubmit = (event) => {
    event.preventDefault();
    render(refusal, null);
    whileBusy(element, () => submit(valuesOf(element), initial)).catch((error) => {
      const message = labelledMessage(element, error);
      // Its dialog may have been closed meanwhile.
      if (!element.isConnected) toast(message, "bad");
      render(refusal, notice(message, "bad"));
      refusal.scrollIntoView({ block: "nearest" });
    });
  };
  return element;
}
