// Starts the console, and starts it afresh for each key and tenant.

import { closeDialogs } from "./dialogs.js";
import { session } from "./session.js";
import { showShell } from "./shell.js";
import { showSignIn } from "./sign-in.js";
import { monitor } from "./status.js";
import { applyTheme } from "./theme.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
let running = new AbortController();

function start() {
  running.abort();
  running = new AbortController();
  monitor.reset();
  closeDialogs();
  if (session.key) showShell(app, running.signal);
  else showSignIn(app);
  monitor.poll();
}

applyTheme();
session.addEventListener("change", start);
document.addEventListener("visibilitychange", () => monitor.poll());
start();
