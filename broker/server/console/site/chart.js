// Line charts of what a page has seen since it was opened.

import { html, svg } from "./dom.js";
import { compact } from "./format.js";

const WIDTH = 1000;
const HEIGHT = 100;
const SPANS_MINUTES = [1, 2, 5, 10];
const LONGEST_MS = Math.max(...SPANS_MINUTES) * 60_000;
/** No line is drawn across a longer silence, as when the tab was hidden. */
const GAP_MS = 10_000;

/** @typedef {{ time: number, values: Record<string, Count> }} Sample */

/**
 * Returns a function that records the newest value of each series, and draws them all.
 * @param {(value: Count) => string} format
 */
export function chart(format) {
  /** @type {Sample[]} */
  let samples = [];
  /** @param {Record<string, Count>} values */
  return (values) => {
    const now = Date.now();
    samples = [...samples.filter(({ time }) => now - time < LONGEST_MS), { time: now, values }];
    const age = now - (samples[0]?.time ?? now);
    const minutes = SPANS_MINUTES.find((span) => age <= span * 60_000) ?? 1;
    const top = ceiling(
      Math.max(...samples.flatMap((sample) => Object.values(sample.values).map(Number)).filter(Boolean), 1),
    );
    const names = Object.keys(values);
    const lines = names.map((name, index) => {
      const points = samples.map(({ time, values }) => {
        const value = values[name];
        return value == null
          ? null
          : { time, x: WIDTH * (1 - (now - time) / (minutes * 60_000)), y: HEIGHT * (1 - value / top) };
      });
      return svg(
        "g",
        { class: `series-${index}` },
        svg("path", { class: "line", d: path(points) }),
        svg("path", { class: "line newest", d: path(points.slice(-1)) }),
      );
    });
    const legend = names.map((name, index) =>
      html("li", { class: `series-${index}` }, `${name} `, html("b", {}, format(values[name]))),
    );
    const grid = svg("path", {
      class: "grid",
      d: [0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${WIDTH}`).join(""),
    });
    return html(
      "figure",
      { class: "chart" },
      html("ul", { class: "legend" }, legend),
      axis("values", [top, top / 2, 0].map(compact)),
      svg(
        "svg",
        { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" },
        grid,
        lines,
      ),
      axis("times", [`${minutes} min ago`, "now"]),
    );
  };
}

/**
 * @param {string} style
 * @param {string[]} labels
 */
function axis(style, labels) {
  return html(
    "div",
    { class: `axis ${style}`, "aria-hidden": "true" },
    labels.map((label) => html("span", {}, label)),
  );
}

/**
 * A round number, with a round half, that is not below `value`.
 * @param {number} value
 */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/** @param {({ time: number, x: number, y: number } | null)[]} points */
function path(points) {
  const steps = points.map((point, index) => {
    if (!point) return "";
    const before = points[index - 1];
    const place = `${point.x.toFixed(1)} ${point.y.toFixed(1)}`;
    return before && point.time - before.time < GAP_MS ? `L${place}` : `M${place}h0`;
  });
  return steps.join("");
}
