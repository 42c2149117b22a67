import { shape } from "../common/dom.js";
import { legend } from "../common/widgets.js";
import { seriesColour } from "./axes.js";

// Five shapes and six colours tell thirty curves apart.
const MARKER_SHAPES = [
  "m-5 0a5 5 0 1 0 10 0a5 5 0 1 0 -10 0",
  "m-4.5 -4.5h9v9h-9z",
  "m0 -6l6 10h-12z",
  "m0 -6l6 6l-6 6l-6 -6z",
  "m0 6l6 -10h-12z",
];

/**
 * @param {number} series
 * @param {number} x
 * @param {number} y
 */
export function marker(series, x, y, isHollow = false) {
  const colour = seriesColour(series);
  const style = `stroke: ${colour}; stroke-width: 1.5; fill: ${isHollow ? "var(--surface)" : colour}`;
  return shape("path", { d: `M${x} ${y}${MARKER_SHAPES[series % MARKER_SHAPES.length]}`, style });
}

/** @param {string[]} names One for each series. */
export function markerLegend(names) {
  return legend(names.map((name, series) => [shape("svg", { width: 14, height: 14 }, marker(series, 7, 7)), name]));
}
