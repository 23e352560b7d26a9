// Starts the console, and starts it afresh for each key and tenant.

import { closeDialogs } from "./dialogs.js";
import { ignoreRepeats } from "./repeats.js";
import { session } from "./session.js";
import { showShell } from "./shell.js";
import { showSignIn } from "./sign-in.js";
import { monitor } from "./status.js";
import { applyTheme } from "./theme.js";
import { clearToast } from "./widgets.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));

function start() {
  monitor.reset();
  closeDialogs();
  clearToast();
  if (session.key) showShell(app, session.signal);
  else showSignIn(app);
  monitor.poll();
}

applyTheme();
ignoreRepeats();
session.addEventListener("change", start);
document.addEventListener("visibilitychange", () => monitor.poll());
start();
