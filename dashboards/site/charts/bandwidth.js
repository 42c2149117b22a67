import { el, shape } from "../common/dom.js";
import { formatBytes, formatRate, spaced } from "../common/format.js";
import { dataTable, emptyNote, folded, note } from "../common/widgets.js";
import { chartBox, gridLine, roundTicks, seriesColour, tickLabel } from "./axes.js";
import { marker, markerLegend } from "./markers.js";

/** @param {Curve} curve */
function nameCurve({ op, dimension }) {
  return dimension === "unknown" ? spaced(op) : `${spaced(op)} (${dimension})`;
}

/** @param {number} least */
function nameSizes(least) {
  return `${formatBytes(least)} to ${formatBytes(2 * least)}`;
}

/**
 * @param {Curve[]} curves
 * @param {number} width
 */
function plotCurves(curves, width) {
  const [left, right, top, bottom] = [72, width - 24, 10, Math.min(400, 0.8 * width)];
  const points = curves.flatMap((curve) => curve.points);
  const powers = points.map((point) => Math.log2(point.size));
  const [first, last] = [Math.min(...powers), Math.max(...powers) + 1];
  const rates = roundTicks(Math.max(...points.map((point) => point.bandwidth)), 5);
  const xOf = (/** @type {number} */ power) => left + ((right - left) * (power - first)) / (last - first);
  const yOf = (/** @type {number} */ rate) => bottom - ((bottom - top) * rate) / rates[rates.length - 1];
  const every = Math.ceil((64 * (last - first)) / (right - left));
  const labelled = Array.from({ length: Math.floor((last - first) / every) + 1 }, (_, index) => first + index * every);

  const drawCurve = (/** @type {Curve} */ curve, /** @type {number} */ series) => {
    const middleOf = (/** @type {number} */ size) => xOf(Math.log2(size) + 0.5);
    // A line between sizes that lie far apart would claim rates that nobody measured.
    const line = curve.points.map(({ size, bandwidth }, index) => {
      const isNear = index > 0 && size <= 8 * curve.points[index - 1].size;
      return `${isNear ? "L" : "M"}${middleOf(size)} ${yOf(bandwidth)}`;
    });
    const markers = curve.points.map((point) => {
      const x = middleOf(point.size);
      return shape(
        "g",
        {},
        shape("title", {}, `${nameCurve(curve)}, ${nameSizes(point.size)}: ${formatRate(point.bandwidth)}`),
        shape("path", { class: "whisker", d: `M${x} ${yOf(point.bandwidth)}V${yOf(point.slowest)}m-3 0h6` }),
        marker(series, x, yOf(point.bandwidth), point.may_include_waiting),
      );
    });
    return shape(
      "g",
      { style: `stroke: ${seriesColour(series)}` },
      shape("path", { class: "curve", d: line.join("") }),
      ...markers,
    );
  };
  return shape(
    "svg",
    { width, height: bottom + 42, role: "img", "aria-label": "Bus bandwidth against message size" },
    ...rates.map((rate) => gridLine(left, right, yOf(rate), rate === 0 ? "0" : formatRate(rate))),
    ...labelled.map((power) => tickLabel(xOf(power), bottom + 14, formatBytes(2 ** power), "middle")),
    tickLabel((left + right) / 2, bottom + 34, "message size", "middle", "axis-name"),
    ...curves.map(drawCurve),
  );
}

/** @param {Curve[] | null} curves */
export function bandwidthChart(curves) {
  if (curves === null) return emptyNote("The traces have no transfer with both a size and a time.");
  const rows = curves.flatMap((curve) => curve.points.map((point) => ({ curve, ...point })));
  return el(
    "div",
    {},
    markerLegend(curves.map(nameCurve)),
    chartBox((width) => [plotCurves(curves, width)]),
    note(
      "A whisker reaches down to the slowest group. ",
      rows.some((row) => row.may_include_waiting) && "A hollow point may include waiting, since a member has no trace.",
    ),
    folded(
      "As a table",
      dataTable("Bus bandwidth", rows, [
        ["Operation", (row) => nameCurve(row.curve)],
        ["Size", (row) => nameSizes(row.size), "number"],
        ["All groups", (row) => formatRate(row.bandwidth), "number"],
        ["Slowest group", (row) => formatRate(row.slowest), "number"],
      ]),
    ),
  );
}
