import { backingOf, whyMissing } from "../common/describe.js";
import { el } from "../common/dom.js";
import { formatBytes, formatMetric, formatNumber, formatSeconds, joined, nameRanks, spaced } from "../common/format.js";
import { badge, bar, barPart, dataTable, emptyNote, facts, folded, legend } from "../common/widgets.js";

/** @param {SlowCollective[]} collectives */
export function collectivesTable(collectives) {
  if (collectives.length === 0) return emptyNote("No collective could be matched across ranks.");
  const longest = collectives[0].spread_seconds + collectives[0].transfer_seconds;
  const [waiting, transfer] = ["var(--series-1)", "var(--series-2)"];
  return dataTable("Slowest collectives", collectives, [
    ["Operation", ({ op }) => spaced(op)],
    ["Group", ({ members }) => el("span", { class: "clip", title: members }, members ? nameRanks(members) : "unknown")],
    ["Step", ({ step }) => step ?? "–", "number"],
    ["Size", ({ bytes }) => (bytes === null ? "unknown" : formatBytes(bytes)), "number"],
    ["Last to arrive", ({ last_rank: rank, last_host: host }) => joined([`rank ${rank}`, host], " on ")],
    ["Late by", ({ spread_seconds: seconds }) => formatSeconds(seconds), "number"],
    ["Transfer", ({ transfer_seconds: seconds }) => formatSeconds(seconds), "number"],
    [
      legend([
        [waiting, "late"],
        [transfer, "transfer"],
      ]),
      (one) => bar(barPart(one.spread_seconds / longest, waiting), barPart(one.transfer_seconds / longest, transfer)),
      "gauge",
    ],
  ]);
}

/** @param {Kernel[]} kernels */
export function kernelsTable(kernels) {
  if (kernels.length === 0) return emptyNote("The run has no device kernels.");
  const most = Math.max(...kernels.map((kernel) => kernel.total_seconds));
  const nameOf = (/** @type {Kernel} */ { name, communicates }) =>
    el(
      "div",
      { class: "kernel" },
      el("code", { class: "clip", title: name }, name),
      communicates && badge("communication", "plain"),
    );
  return dataTable("Top kernels", kernels, [
    ["Kernel", nameOf],
    ["Launches", ({ launches }) => formatNumber(launches), "number"],
    ["A rank's step", ({ step_seconds: seconds }) => formatSeconds(seconds), "number"],
    ["Total", ({ total_seconds: seconds }) => formatSeconds(seconds), "number"],
    [
      el("span", { class: "unseen" }, "Against the costliest"),
      (kernel) => bar(barPart(kernel.total_seconds / most, `var(--series-${kernel.communicates ? 2 : 0})`)),
      "gauge",
    ],
  ]);
}

/** @param {RunData} data */
export function metricsTable({ row, metric_info: infos }) {
  const names = Object.keys(infos).filter((name) => infos[name].category !== "breakdown");
  const has = (/** @type {string} */ name) => (row.metrics[name] ?? null) !== null;
  const labelOf = (/** @type {string} */ name) =>
    el("span", { title: `${name}: ${infos[name].description}` }, infos[name].label);
  const [given, missing] = [names.filter(has), names.filter((name) => !has(name))];
  const remarkOf = (/** @type {string} */ name) =>
    joined([row.lockstep.details[name], row.lockstep.reasons[name]], "; ");
  return el(
    "div",
    {},
    given.length > 0 &&
      dataTable("Metrics", given, [
        ["Metric", labelOf],
        ["Value", (name) => formatMetric(row.metrics[name] ?? 0, infos[name].unit), "number"],
        ["From", (name) => backingOf(row, name).words, "quiet"],
        ["Note", remarkOf, "quiet wrap"],
      ]),
    missing.length > 0 &&
      folded(
        `${missing.length} without a value`,
        dataTable("Metrics without a value", missing, [
          ["Metric", labelOf],
          ["Reason", (name) => whyMissing(row, name), "wrap"],
        ]),
      ),
  );
}

/** @param {RunData} data */
export function coverageFacts({ row: { lockstep: run }, coverage }) {
  const outOf = (/** @type {number} */ part, /** @type {number} */ whole) =>
    whole > 0 && `${formatNumber(part)} of ${formatNumber(whole)}`;
  const waiting = (/** @type {string} */ key) => coverage.exposed_wait_seconds > 0 && formatSeconds(coverage[key]);
  return facts([
    ["Ranks read", outOf(run.ranks_read, run.world_size)],
    ["Steps", coverage.steps > 0 && formatNumber(coverage.steps)],
    ["Collective calls matched", outOf(coverage.matched_calls, coverage.calls)],
    ["Messages matched", outOf(coverage.matched_point_to_point_calls, coverage.point_to_point_calls)],
    ["Calls while a rank was not recording", coverage.unobserved_calls > 0 && formatNumber(coverage.unobserved_calls)],
    ["Clock error", coverage.matched_calls > 0 && formatSeconds(coverage.clock_error_seconds)],
    ["Exposed waiting", waiting("exposed_wait_seconds")],
    ["Charged to ranks", waiting("rank_wait_seconds")],
    ["To transfers", waiting("transfer_wait_seconds")],
    ["To the pipeline", coverage.pipeline_wait_seconds > 0 && waiting("pipeline_wait_seconds")],
    ["Unexplained", waiting("unexplained_wait_seconds")],
  ]);
}

/** @param {Row["lockstep"]["problems"]} problems */
export function problemsTable(problems) {
  if (problems.length === 0) return emptyNote("No file was damaged.");
  return dataTable("Problems", problems, [
    ["File", ({ file }) => el("code", {}, file), "wrap"],
    ["Problem", ({ message }) => message, "wrap"],
  ]);
}
