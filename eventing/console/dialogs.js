// Modal dialogs. The browser keeps focus inside one, and gives it back afterwards.

import { h } from "./dom.js";
import { field, form, input } from "./forms.js";
import { monitor } from "./status.js";
import { button, notice } from "./widgets.js";

/** @import { Values } from "./forms.js" */
/** @import { Child } from "./types.js" */

/**
 * @param {string} title
 * @param {(close: () => void) => Child} content
 * @param {string} style
 */
function open(title, content, style = "") {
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
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/**
 * @param {string} title
 * @param {Child} content
 */
export function show(title, content) {
  open(title, (close) => [content, h("footer", {}, button("Close", close))], "wide");
}

/**
 * Asks before a change, and stays open with the reason if it is refused. With no field to fill
 * in, focus begins on Cancel.
 * @param {{title: string, content: Child, verb: string, discards?: boolean}} question
 * @param {(values: Values) => Promise<unknown>} change
 */
export function ask({ title, content, verb, discards }, change) {
  open(title, (close) => {
    const submit = h("button", { class: discards ? "danger" : "primary" }, verb);
    return form(content, [button("Cancel", close), submit], async (values) => {
      await change(values);
      close();
      monitor.poll();
    });
  });
}

/**
 * Takes over from any dialog that is open.
 * @param {string} secret
 */
export function showSecret(secret) {
  closeDialogs();
  const text = input("shown-secret", { value: secret, readonly: true, class: "mono" });
  const copy = button("Copy", async () => {
    await navigator.clipboard.writeText(secret);
    copy.textContent = "Copied";
  });
  open(
    "Save the signing secret",
    (close) => [
      notice("It is shown only this once. The receiver needs it to verify signatures.", "warn"),
      field("Secret", text),
      // Over plain HTTP, browsers give the clipboard only to pages on localhost.
      h("footer", {}, isSecureContext && copy, button("Done", close, "primary")),
    ],
    "wide",
  );
  text.select();
}
