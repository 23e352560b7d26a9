// Charts of the status history.

import { h, svg } from "./dom.js";
import { duration, rate } from "./format.js";
import { historyMs, monitor } from "./status.js";

/** @import { Sample } from "./status.js" */

/** A minimum scale, so that the few events that are always in flight do not look like trouble. */
const backlogScale = 100;

/**
 * The least round number that is no less than the value, and whose half is round too.
 * @param {number} value
 */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/**
 * Draws in a square of 100 units, which the style sheet stretches.
 * @param {(sample: Sample) => number} valueOf
 * @param {string} label
 * @param {number} leastTop
 */
function plot(valueOf, label, leastTop = 0) {
  const { samples } = monitor;
  const top = roundUp(Math.max(leastTop, ...samples.map(valueOf)));
  const now = samples.at(-1)?.at ?? 0;
  const points = samples.map((sample) => [
    Math.max(0, 100 - (100 * (now - sample.at)) / historyMs).toFixed(2),
    (100 - (100 * valueOf(sample)) / top).toFixed(2),
  ]);
  const line = `M${points.join("L")}`;
  const image = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("path", { class: "grid", d: "M0,0H100M0,50H100M0,100H100" }),
    svg("path", { class: "area", d: `${line}V100H${points[0][0]}Z` }),
    svg("path", { class: "line", d: line }),
    svg("path", { class: "line latest", d: `M${points.at(-1)}h0` }),
  );
  return { image, top };
}

/**
 * @param {string} title
 * @param {"events" | "deliveries" | "failures"} series
 */
export function rateChart(title, series) {
  const values = monitor.samples.map((sample) => sample[series]);
  const peak = rate(Math.max(...values));
  const span = duration(historyMs / 1000);
  const { image, top } = plot((sample) => sample[series], `${title} over ${span}`);
  /** @type {(style: string, texts: string[]) => HTMLElement} */
  const axis = (style, texts) =>
    h(
      "div",
      { class: style, "aria-hidden": "true" },
      texts.map((text) => h("span", {}, text)),
    );
  return h(
    "section",
    { class: `card chart ${series}`, "aria-label": title },
    h("header", {}, h("h2", {}, title), h("small", { class: "muted" }, `peak ${peak}`)),
    h("p", {}, h("strong", {}, rate(values.at(-1) ?? 0)), " per second"),
    h(
      "div",
      { class: "plot" },
      axis("y-axis", [top, top / 2, 0].map(rate)),
      image,
      axis("x-axis", [`${span} ago`, "now"]),
    ),
  );
}

/** @param {string} subscription */
export function backlogTrend(subscription) {
  const { image } = plot(
    (sample) => sample.backlogs.get(subscription) ?? 0,
    "Backlog trend",
    backlogScale,
  );
  return h("span", { class: "trend" }, image);
}
