// Signing in with a key.

import { send } from "./api.js";
import { h } from "./dom.js";
import { field, form, input } from "./forms.js";
import { session } from "./session.js";
import { notice } from "./widgets.js";

/** @param {Element} parent */
export function showSignIn(parent) {
  const key = input("key", { type: "password", required: true, pattern: ".*\\S.*" });
  const hint = "A tenant's key, or the admin key. It is kept for this tab only.";
  const fields = [session.notice && notice(session.notice, "warn"), field("Key", key, hint)];
  const content = form(fields, h("button", { class: "primary" }, "Sign in"), async (values) => {
    await send("/v1/status", { key: values.key });
    session.begin(values.key);
  });
  const logo = h("img", { src: "/console/logo.svg", alt: "", width: 44, height: 44 });
  const title = h("h1", {}, "Sign in to Busway");
  parent.replaceChildren(h("main", { class: "sign-in card stack" }, logo, title, content));
  document.title = "Sign in · Busway";
  key.focus();
}
