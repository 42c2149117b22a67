import { el, shape } from "../common/dom.js";
import { formatChange, formatSeconds } from "../common/format.js";
import { dataTable, emptyNote, folded, note } from "../common/widgets.js";
import { chartBox, gridLine, roundTicks, seriesColour, tickLabel } from "./axes.js";
import { marker, markerLegend } from "./markers.js";

/** @type {Record<string, string>} */
const KNOB_NAMES = {
  scale_up_bw: "Bandwidth within nodes",
  scale_out_bw: "Bandwidth between nodes",
  compute_speed: "Compute speed",
};

/**
 * @param {Sweep[]} sweeps
 * @param {number} width
 */
function plotSweeps(sweeps, width) {
  const [left, right, top, bottom] = [72, width - 24, 10, Math.min(280, 0.6 * width)];
  const factors = sweeps[0].points.map((point) => point.factor);
  const [first, last] = [Math.log2(factors[0]), Math.log2(factors[factors.length - 1])];
  const times = roundTicks(Math.max(...sweeps.flatMap((sweep) => sweep.points.map((point) => point.seconds))), 5);
  const xOf = (/** @type {number} */ factor) => left + ((right - left) * (Math.log2(factor) - first)) / (last - first);
  const yOf = (/** @type {number} */ time) => bottom - ((bottom - top) * time) / times[times.length - 1];

  const drawSweep = (/** @type {Sweep} */ { knob, points }, /** @type {number} */ series) =>
    shape(
      "g",
      { style: `stroke: ${seriesColour(series)}` },
      shape("path", {
        class: "curve",
        d: `M${points.map((point) => `${xOf(point.factor)} ${yOf(point.seconds)}`).join("L")}`,
      }),
      ...points.map(({ factor, seconds }) =>
        shape(
          "g",
          {},
          shape("title", {}, `${KNOB_NAMES[knob]}, ${factor}×: ${formatSeconds(seconds)}`),
          marker(series, xOf(factor), yOf(seconds)),
        ),
      ),
    );
  return shape(
    "svg",
    { width, height: bottom + 42, role: "img", "aria-label": "Predicted step time against each factor" },
    ...times.map((time) => gridLine(left, right, yOf(time), time === 0 ? "0" : formatSeconds(time))),
    ...factors.map((factor) => tickLabel(xOf(factor), bottom + 14, `${factor}×`, "middle")),
    tickLabel((left + right) / 2, bottom + 34, "factor", "middle", "axis-name"),
    ...sweeps.map(drawSweep),
  );
}

/** @param {Replay} replay */
export function sweepChart({ sweeps, replayed_seconds: replayed, error, is_doubtful: isDoubtful, note: remark }) {
  if (sweeps.length === 0) return emptyNote(`The run was not replayed${remark && `: ${remark}`}.`);
  const rows = sweeps.flatMap(({ knob, points }) =>
    points.filter((point) => point.factor !== 1).map((point) => ({ knob, ...point })),
  );
  return el(
    "div",
    {},
    markerLegend(sweeps.map(({ knob }) => KNOB_NAMES[knob])),
    chartBox((width) => [plotSweeps(sweeps, width)]),
    note(
      `The unchanged replay is off by ${formatChange(error)}`,
      isDoubtful ? el("b", {}, ", so do not rely on these.") : ".",
      remark !== "" && ` Assumed: ${remark}.`,
    ),
    folded(
      "As a table",
      dataTable("Predicted step time", rows, [
        ["Change", (row) => KNOB_NAMES[row.knob]],
        ["Factor", (row) => `${row.factor}×`, "number"],
        ["Step", (row) => formatSeconds(row.seconds), "number"],
        ["Against now", (row) => formatChange(row.seconds / replayed - 1), "number"],
      ]),
    ),
  );
}
