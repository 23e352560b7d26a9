// Commands for the user to copy into a shell.

import { session } from "./session.js";

/** @param {string} word */
function quoted(word) {
  return /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/**
 * A `busway` command for this service and tenant.
 * @param {string} verb
 * @param {string[]} options
 */
export function commandLine(verb, ...options) {
  const tenant = session.tenant ? ["--tenant", session.tenant] : [];
  return ["busway", verb, "--server", location.origin, ...tenant, ...options].map(quoted).join(" ");
}
