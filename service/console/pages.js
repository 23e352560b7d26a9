// The pages, and which of them the address names.

import { busPage } from "./bus.js";
import { catalogPage } from "./catalog.js";
import { deadLettersPage } from "./dead-letters.js";
import { eventsPage } from "./events.js";
import { overviewPage } from "./overview.js";
import { subscriptionsPage } from "./subscriptions.js";

/** Each icon is a path in a square of 20 units. */
export const pages = [
  {
    name: "overview",
    title: "Overview",
    open: overviewPage,
    icon: "M2 10h3.5l3-6.5 3 13 3-6.5H18",
  },
  { name: "events", title: "Events", open: eventsPage, icon: "M3 5h14M3 10h14M3 15h9" },
  {
    name: "subscriptions",
    title: "Subscriptions",
    open: subscriptionsPage,
    icon: "M17.5 2.5l-5 15-3.5-6.5L2.5 7.5zM9 11l4-4",
  },
  {
    name: "dead-letters",
    title: "Dead letters",
    open: deadLettersPage,
    icon: "M10 3l8 14H2zM10 8.5v3.5M10 14.5h0",
  },
  { name: "bus", title: "Bus", open: busPage, icon: "M2 10h16M6 10V4M14 10V4M10 10v6" },
  {
    name: "catalog",
    title: "Catalog",
    open: catalogPage,
    icon: "M3 3h5.5v5.5H3zM11.5 3H17v5.5h-5.5zM3 11.5h5.5V17H3zM11.5 11.5H17V17h-5.5z",
  },
];

/** Reads #/PAGE/ID?QUERY. An address that names no page leads to the first. */
export function currentRoute() {
  const [, name, id = "", query] = /^#\/([^/?]*)(?:\/([^?]*))?\??(.*)/.exec(location.hash) ?? [];
  const page = pages.find((candidate) => candidate.name === name) ?? pages[0];
  return { page, id, query: new URLSearchParams(query) };
}
