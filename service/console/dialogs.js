// Modal dialogs. The browser keeps focus inside one, and gives it back afterwards.

import { h } from "./dom.js";
import { form } from "./forms.js";
import { monitor } from "./status.js";
import { button } from "./widgets.js";

/** @import { Values } from "./forms.js" */
/** @import { Child } from "./types.js" */

/**
 * @param {string} title
 * @param {(close: () => void) => Child} content
 * @param {string} style
 */
export function openDialog(title, content, style = "") {
  const dialog = h("dialog", { class: style, "aria-label": title }, h("h2", {}, title));
  dialog.append(
    h(
      "div",
      { class: "stack" },
      content(() => dialog.close()),
    ),
  );
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Closes all but those that show a secret. */
export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) {
    if (!dialog.classList.contains("secret")) dialog.close();
  }
}

/**
 * @param {string} title
 * @param {Child} content
 */
export function show(title, content) {
  const dialog = openDialog(
    title,
    (close) => [content, h("footer", {}, button("Close", close))],
    "wide",
  );
  // The first control may be far down, and its focus would scroll the title out of view.
  const heading = /** @type {HTMLElement} */ (dialog.firstElementChild);
  heading.tabIndex = -1;
  heading.focus();
}

/**
 * Asks before a change, and stays open with the reason if it is refused. With no field to fill
 * in, focus begins on Cancel. If `change` returns a function, that runs once the dialog has closed.
 * @param {{title: string, content: Child, verb: string, discards?: boolean}} question
 * @param {(values: Values, initial: Values) => Promise<unknown>} change
 */
export function ask({ title, content, verb, discards }, change) {
  openDialog(title, (close) => {
    const submit = h("button", { class: discards ? "danger" : "primary" }, verb);
    return form(content, [button("Cancel", close), submit], async (values, initial) => {
      const nextStep = await change(values, initial);
      const wasOpen = submit.closest("dialog")?.open;
      close();
      if (wasOpen && typeof nextStep === "function") nextStep();
      monitor.poll();
    });
  });
}
