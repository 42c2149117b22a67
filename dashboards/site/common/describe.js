// How a run is put into words, on every page.
import { counted, formatChange, formatNumber, joined } from "./format.js";
import { badge } from "./widgets.js";

/** @type {Record<string, string>} */
const SOURCE_NAMES = {
  kineto: "PyTorch traces",
  xla: "XLA traces",
  nsight: "Nsight Systems exports",
  timeline: "an operation timeline",
  nccl_log: "NCCL's log",
  benchmark: "the benchmark's results",
};

/** @type {Record<string, string>} */
const FAULT_NAMES = {
  "slow_rank compute": "Slow compute",
  "slow_rank data": "Slow data loader",
  "slow_rank pause": "Pauses",
  "slow_rank host": "Late launches",
  "slow_rank network": "Slow link",
  "slow_collective network": "Slow transfer",
  "slow_collective unknown": "Slow collective",
  "imbalance stage": "Uneven stages",
  "imbalance data": "Uneven data",
  "hang not_entered": "Hang: call not entered",
  "hang mismatch": "Hang: calls disagree",
  "hang deadlock": "Hang: deadlock",
  "hang stalled": "Hang: stalled call",
  "hang silent": "Hang: silent ranks",
};

/** @param {{kind: string, cause: string}} finding */
export function nameFault({ kind, cause }) {
  return FAULT_NAMES[`${kind} ${cause}`] ?? `${kind}: ${cause}`;
}

/** @param {string} verdict */
export function toneOf(verdict) {
  if (verdict === "healthy") return "good";
  if (verdict === "degraded" || verdict === "partial") return "warn";
  return verdict === "hung" || verdict === "failed" ? "bad" : "plain";
}

/** @param {Row} row */
export function badgesOf({ lockstep: run }) {
  const badges = run.not_ranked.map((cause) => badge(cause.badge, toneOf(cause.badge), `Not ranked. ${cause.reason}`));
  if (run.verdict === "healthy") badges.unshift(badge("healthy", "good", "No rank or collective stands out."));
  if (run.regression) {
    const explanation = "Its steps are clearly slower than those of earlier runs of its card and hardware.";
    badges.push(badge(`regression ${formatChange(run.regression.slowdown)}`, "warn", explanation));
  }
  if (run.archived) badges.push(badge("archived", "plain", "Its traces are gone; its results are kept."));
  return badges;
}

/** @param {Workload} workload */
export function describeBatch({ batch, input_length: input, output_length: output }) {
  const lengths =
    output === null
      ? input !== null && counted(input, "token")
      : joined([input !== null && `${formatNumber(input)} in`, `${formatNumber(output)} out`], ", ");
  return joined([batch !== null && `batch ${formatNumber(batch)}`, lengths]);
}

/** @param {Workload} workload */
export function describeWorkload(workload) {
  const devices = workload.devices !== null && counted(workload.devices, "device");
  const gaps = [
    workload.phase === null && "phase",
    workload.precision === null && "precision",
    workload.batch === null && "batch",
    workload.input_length === null && "length",
  ];
  const unstated = gaps.some(Boolean) && `${joined(gaps, ", ")} not stated`;
  return joined([workload.model, workload.phase, workload.precision, describeBatch(workload), devices, unstated]);
}

/** @param {Row} row @returns {string} */
export function deviceOf({ metadata, lockstep: run }) {
  return metadata.normal.hardware_model || run.device || String(metadata.hardware_type);
}

/** @param {Row} row */
export function describeHardware(row) {
  const count = row.lockstep.workload.devices;
  if (count === null) return deviceOf(row);
  return deviceOf(row) === "" ? counted(count, "device") : `${formatNumber(count)} × ${deviceOf(row)}`;
}

/** @param {Row} row */
export function describeParallelism({ metadata }) {
  const degrees = { dp_replicate: "DP", dp_shard: "FSDP", tp: "TP", pp: "PP", cp: "CP", ep: "EP" };
  const stated = Object.entries(degrees).filter(([key]) => metadata[key] !== "");
  const used = stated.filter(([key]) => metadata[key] !== 1).map(([key, name]) => `${name}\u00a0${metadata[key]}`);
  return stated.length > 0 && used.length === 0 ? "none" : joined(used);
}

/** @param {Row} row */
export function describeLibrary({ metadata }) {
  return joined([metadata.comm_library, metadata.comm_library_ver], " ");
}

/** @param {Row} row @returns {string[]} */
export function settingsOf({ metadata }) {
  const settings = Object.entries(metadata.comm_env).map(([name, value]) => `${name}=${value}`);
  const protocols = metadata.protocol_selection.join(", ");
  return protocols === "" ? settings : [...settings, `protocols: ${protocols}`];
}

/**
 * The artifacts behind a value, as letters and in words.
 * @param {Row} row
 * @param {string} metric
 */
export function backingOf({ lockstep: run }, metric) {
  const source = SOURCE_NAMES[run.sources[metric]] ?? "the traces";
  return run.uses_card.includes(metric)
    ? { letters: "TC", words: `${source} and the workload card` }
    : { letters: "T", words: source };
}

/**
 * @param {Row} row
 * @param {string} metric
 */
export function whyMissing({ lockstep: run }, metric) {
  return run.reasons[metric] ?? "this metric has not been computed for the run";
}
