// The frame around every page: navigation, tenant, and the state of the service.

import { closeDialogs } from "./dialogs.js";
import { h, render, svg } from "./dom.js";
import { counted, rate } from "./format.js";
import { field, options } from "./forms.js";
import { currentRoute, pages } from "./pages.js";
import { total } from "./progress.js";
import { session } from "./session.js";
import { monitor } from "./status.js";
import { themeField } from "./theme.js";
import { badge, button, notice } from "./widgets.js";

/** @import { Status } from "./types.js" */

function links() {
  const { subscriptions = [], bus } = monitor.status ?? {};
  /** @type {Record<string, number | undefined>} */
  const dead = { "dead-letters": total(subscriptions, "dead"), bus: bus?.dead_letters };
  return pages
    .filter(({ name }) => name !== "bus" || bus)
    .map((page) =>
      h(
        "a",
        {
          href: `#/${page.name}`,
          "data-key": page.name,
          "aria-current": page === currentRoute().page && "page",
        },
        svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: page.icon })),
        page.title,
        Boolean(dead[page.name]) && badge(rate(dead[page.name] ?? 0), "bad"),
      ),
    );
}

/** @param {Status} status */
function tenantField({ tenant, tenants }) {
  const names = tenants?.map((each) => each.tenant) ?? [tenant];
  const select = h("select", { name: "tenant", disabled: !tenants }, options(names, tenant));
  select.onchange = () => {
    // An address may name a subscription of the tenant that is being left.
    history.replaceState(null, "", `#/${currentRoute().page.name}`);
    session.begin(session.key, select.value);
    // Arrow keys choose at once, and must be able to go on through the list.
    const refocus = () => {
      if (!monitor.status) return;
      monitor.removeEventListener("update", refocus);
      document.getElementById(select.id)?.focus();
    };
    monitor.addEventListener("update", refocus, { signal: session.signal });
  };
  return field("Tenant", select);
}

/** @param {Status} status */
function about({ role, mode, nodes, version, tenants }) {
  const cluster = nodes ? `NATS, ${counted(nodes, "node")}` : "NATS";
  return [
    h("div", {}, tenants ? "Admin key" : `Role: ${role}`),
    h("div", {}, `${mode === "nats" ? cluster : "Single node"} · ${version}`),
  ];
}

/**
 * Keeps the addressed page in `main`, once there is a status to draw it from.
 * @param {HTMLElement} main
 * @param {AbortSignal} signal
 */
function followAddress(main, signal) {
  /** @type {AbortController | undefined} */
  let visit;
  const open = () => {
    if (!monitor.status) return;
    const focused = document.activeElement?.id ?? "";
    visit?.abort();
    visit = new AbortController();
    const { page, id, query } = currentRoute();
    closeDialogs();
    main.replaceChildren();
    render(main, page.open({ id, query, signal: AbortSignal.any([signal, visit.signal]) }));
    document.title = `${page.title} · Busway`;
    scrollTo(0, 0);
    (document.getElementById(focused) ?? main).focus({ preventScroll: true });
  };
  addEventListener("hashchange", open, { signal });
  monitor.addEventListener("update", () => visit || open(), { signal });
}

/**
 * @param {Element} parent
 * @param {AbortSignal} signal Aborted when the key or the tenant changes.
 */
export function showShell(parent, signal) {
  const main = h(
    "main",
    { class: "stack", tabindex: -1 },
    h("p", { class: "loading muted" }, "Loading…"),
  );
  const nav = h("nav", { "aria-label": "Pages" });
  const tenant = h("div", { class: "tenant" });
  const details = h("small", { class: "about muted" });
  const warning = h("div", { class: "warning" });
  const logo = h("img", { src: "/console/logo.svg", alt: "", width: 28, height: 28 });
  const sidebar = h(
    "aside",
    {},
    button("Skip to the page", () => main.focus(), "skip"),
    h("div", { class: "brand" }, logo, "Busway"),
    tenant,
    nav,
    h(
      "footer",
      {},
      details,
      themeField(),
      button("Sign out", () => session.end()),
    ),
  );
  const draw = () => {
    const { status, trouble } = monitor;
    render(nav, links());
    render(tenant, status && tenantField(status));
    render(details, status && about(status));
    const text = [h("strong", {}, "Not up to date, and trying again. "), trouble];
    render(warning, trouble && notice(text, "bad"));
  };
  parent.replaceChildren(
    h("div", { class: "shell" }, sidebar, h("div", { class: "page" }, warning, main)),
  );
  draw();
  addEventListener("hashchange", draw, { signal });
  monitor.addEventListener("update", draw, { signal });
  followAddress(main, signal);
}
