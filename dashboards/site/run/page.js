import { bandwidthChart } from "../charts/bandwidth.js";
import { breakdownChart } from "../charts/breakdown.js";
import { burstsChart } from "../charts/bursts.js";
import { heatMapChart } from "../charts/heat_map.js";
import { matrixChart } from "../charts/matrix.js";
import { sweepChart } from "../charts/sweep.js";
import { badgesOf, describeBatch, describeHardware, describeLibrary, describeParallelism } from "../common/describe.js";
import { el, refill } from "../common/dom.js";
import { formatSeconds, formatTime, joined } from "../common/format.js";
import { dataTable, facts, folded, panel } from "../common/widgets.js";
import { recomputeCommands } from "./commands.js";
import { verdictSection } from "./findings.js";
import { collectivesTable, coverageFacts, kernelsTable, metricsTable, problemsTable } from "./tables.js";

/** @param {RunData} data */
function runFacts({ row }) {
  const { workload, captured_at: captured } = row.lockstep;
  const step = row.metrics.avg_step_time ?? null;
  return facts([
    ["Step time", step !== null && formatSeconds(step)],
    ["Model", joined([row.metadata.model_family, workload.phase, workload.precision])],
    ["Data", describeBatch(workload)],
    ["Hardware", describeHardware(row)],
    ["Framework", row.metadata.framework],
    ["Parallelism", describeParallelism(row)],
    ["Communication", describeLibrary(row)],
    ["Captured", captured !== null && formatTime(captured)],
  ]);
}

/** @param {RunData} data */
function profilePanels(data) {
  const { row } = data;
  return [
    panel(
      "heat-map",
      "Ranks and steps",
      "A slow rank has more work of its own; its victims have more waiting.",
      heatMapChart(data.heat_map, row.lockstep.findings),
    ),
    panel(
      "breakdown",
      "Where a step's time goes",
      "The mean over ranks and steps. Communication counts only where computation does not hide it.",
      breakdownChart(row),
    ),
    panel(
      "what-if",
      "What if",
      "The step time that a replay predicts if one thing changes. The whatif command can change more.",
      sweepChart(data.replay),
    ),
    panel(
      "collectives",
      "Slowest collectives",
      "From the first member's arrival to the end of the transfer. Each kind of call gets three rows before any gets more.",
      collectivesTable(data.collectives),
    ),
    el(
      "div",
      { class: "pair" },
      panel(
        "bandwidth",
        "Bandwidth against size",
        "Bus bandwidth, as nccl-tests defines it, once all members have arrived.",
        bandwidthChart(data.bandwidth),
      ),
      panel("matrix", "Traffic matrix", `Bytes sent in one ${data.traffic_per}.`, matrixChart(data.matrices)),
    ),
    panel(
      "bursts",
      "Bursts over time",
      "When each kind of group transfers, as a mean over the ranks.",
      burstsChart(data.bursts),
    ),
    panel(
      "kernels",
      "Top kernels",
      "Launches and totals are over all ranks and the whole capture.",
      kernelsTable(data.kernels),
    ),
  ];
}

/**
 * @param {HTMLElement} main
 * @param {RunData} data
 */
export function showRun(main, data) {
  const { row } = data;
  const { card, problems } = row.lockstep;
  document.title = `${row.trace} · Lockstep`;
  const hasProfile =
    data.heat_map !== null || data.kernels.length > 0 || data.matrices.ranks !== null || data.bursts !== null;
  refill(
    main,
    el(
      "div",
      { class: "title" },
      el("h1", {}, row.trace),
      el("div", { class: "badges" }, ...badgesOf(row)),
      data.job_id !== "" && el("span", { class: "quiet" }, `job ${data.job_id}`),
    ),
    runFacts(data),
    verdictSection(data),
    ...(hasProfile ? profilePanels(data) : []),
    panel(
      "problems",
      "Problems and coverage",
      hasProfile ? "What the verdict rests on." : "The run has no profiler trace, so there are no charts.",
      coverageFacts(data),
      problemsTable(problems),
    ),
    panel("metrics", "Metrics", "", metricsTable(data)),
    panel(
      "recompute",
      "Recompute it",
      "",
      ...recomputeCommands(data),
      card.length > 0 &&
        folded(
          "Workload card",
          dataTable("Workload card", card, [
            ["Key", ([key]) => el("code", {}, key), "wrap"],
            ["Value", ([, value]) => value, "wrap"],
          ]),
        ),
    ),
  );
}
