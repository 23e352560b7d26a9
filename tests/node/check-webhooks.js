// Usage: check-webhooks.js olivares|standard SECRET. Reads a list of {headers, body}.
import { readFileSync } from "node:fs";
import { Webhook } from "standardwebhooks";
import { verify } from "./verify-webhook.js";

const [scheme, secret] = process.argv.slice(2);

function isValid({ headers, body }) {
  if (scheme === "olivares") return verify(secret, headers["x-olivares-signature"], body);
  try {
    new Webhook(secret).verify(body, headers);
    return true;
  } catch {
    return false;
  }
}

for (const request of JSON.parse(readFileSync(0, "utf8"))) {
  console.log(isValid(request) ? "valid" : "invalid");
}
