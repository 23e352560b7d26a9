// Shows a one-time secret until the user says that it is saved.

import { closeDialogs, openDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { field, input } from "./forms.js";
import { session } from "./session.js";
import { button, notice } from "./widgets.js";

/**
 * Replaces any open dialog. Only Done, or a change of the key or the tenant, closes it.
 * @param {string} secret
 */
export function showSecret(secret) {
  closeDialogs();
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, session.signal]);
  const text = input("shown-secret", { value: secret, readonly: true, class: "mono" });
  const copy = button("Copy", async () => {
    await navigator.clipboard.writeText(secret);
    copy.textContent = "Copied";
  });
  const content = [
    notice("It is shown only this once. The receiver needs it to verify signatures.", "warn"),
    field("Secret", text),
    // Over plain HTTP, browsers give the clipboard only to pages on localhost.
    h(
      "footer",
      {},
      isSecureContext && copy,
      button("Done", () => done.abort(), "primary"),
    ),
  ];
  const dialog = openDialog("Save the signing secret", () => content, "wide secret");
  // A browser lets a page refuse one Escape, and closes the dialog at the second.
  dialog.oncancel = (event) => event.preventDefault();
  dialog.onclose = () => (signal.aborted ? dialog.remove() : dialog.showModal());
  signal.onabort = () => dialog.close();
  addEventListener("beforeunload", (event) => event.preventDefault(), { signal });
  text.select();
}
