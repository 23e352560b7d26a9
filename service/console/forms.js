// Labelled controls, and forms that show why they were refused.

import { h, render } from "./dom.js";
import { messageOf } from "./format.js";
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
      // Its dialog may have been closed meanwhile.
      if (!element.isConnected) toast(messageOf(error), "bad");
      render(refusal, notice(messageOf(error), "bad"));
      refusal.scrollIntoView({ block: "nearest" });
    });
  };
  return element;
}
