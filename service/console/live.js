// A part of a page that keeps itself up to date.

import { h, render } from "./dom.js";
import { messageOf } from "./format.js";
import { monitor } from "./status.js";
import { button, emptyState } from "./widgets.js";

/** @import { Child } from "./types.js" */

/** @param {unknown} error */
function failure(error) {
  const retry = button("Try again", () => monitor.poll());
  const state = emptyState("This could not be loaded", messageOf(error), retry);
  return h("div", { class: "card", role: "alert", "data-key": "failure" }, state);
}

/**
 * Shows what `view` returns, now and after each status, until the signal is aborted.
 * @param {AbortSignal} signal
 * @param {(refresh: () => Promise<void>) => Child | Promise<Child>} view
 */
export function live(signal, view) {
  const element = h("div", { class: "stack" }, h("p", { class: "loading muted" }, "Loading…"));
  let isLoading = false;
  let isStale = false;

  async function refresh() {
    isStale = true;
    if (isLoading) return;
    isLoading = true;
    while (isStale && !signal.aborted) {
      isStale = false;
      try {
        render(element, await view(refresh));
      } catch (error) {
        render(element, failure(error));
      }
    }
    isLoading = false;
  }

  // While the service is unreachable, the last content stays, below the shell's warning.
  monitor.addEventListener("update", () => monitor.trouble || refresh(), { signal });
  refresh();
  return element;
}
