import { nameFault, toneOf } from "../common/describe.js";
import { el } from "../common/dom.js";
import {
  capitalised,
  counted,
  formatBytes,
  formatChange,
  formatConfidence,
  formatNumber,
  formatSeconds,
  joined,
  nameRanks,
  sentence,
  spaced,
} from "../common/format.js";
import { facts, note } from "../common/widgets.js";
import { chainOfWaits } from "./chain.js";

// The evidence of later findings starts folded.
const FINDINGS_UNFOLDED = 3;

/**
 * A key's name gives its unit.
 * @param {string} key
 * @param {unknown} value
 * @returns {string}
 */
function evidenceText(key, value) {
  if (Array.isArray(value))
    return value.map((item) => evidenceText(key, item)).join(typeof value[0] === "object" ? "\n" : ", ");
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "object") {
    return joined(
      Object.entries(value ?? {}).map(([name, item]) => `${evidenceLabel(name)}: ${evidenceText(name, item)}`),
    );
  }
  if (typeof value !== "number") return String(value);
  if (key.includes("seconds")) return formatSeconds(value);
  if (key.endsWith("bytes")) return formatBytes(value);
  if (key.endsWith("slower_by") || key === "extra_load") return formatChange(value);
  return Number.isInteger(value) ? String(value) : formatNumber(value);
}

/** @param {string} key */
function evidenceLabel(key) {
  return spaced(key.replace("seconds", "time").replace("_bytes", ""));
}

/**
 * @param {RunData} data
 * @param {number} index
 */
function findingCard({ row, culprits, held_up: heldUp }, index) {
  const finding = row.lockstep.findings[index];
  const { hosts } = finding;
  const where = joined(
    [
      culprits[index] && nameRanks(culprits[index]),
      hosts.length > 3 ? counted(hosts.length, "host") : hosts.join(", "),
    ],
    " on ",
  );
  /** @type {[string, string][]} */
  const evidence = Object.entries(finding.evidence)
    .filter(([key]) => key !== "chain")
    .map(([key, value]) => [capitalised(evidenceLabel(key)), evidenceText(key, value)]);
  return el(
    "article",
    { class: "panel finding" },
    el(
      "div",
      { class: "heading" },
      el("h3", {}, joined([nameFault(finding), where])),
      facts([
        [
          finding.kind === "hang" ? "Lost, at least" : "Lost, over all ranks",
          finding.lost_seconds > 0 && formatSeconds(finding.lost_seconds),
        ],
        ["A step would win", finding.step_gain_seconds !== null && formatSeconds(finding.step_gain_seconds)],
        ["Confidence", formatConfidence(finding.confidence)],
        ["Layer", finding.layer],
      ]),
    ),
    el("p", {}, sentence(finding.summary)),
    el("p", {}, el("b", {}, "Next: "), finding.next_step),
    chainOfWaits(finding, culprits[index], heldUp[index]),
    el(
      "details",
      { open: index < FINDINGS_UNFOLDED },
      el("summary", {}, "Evidence"),
      facts([...evidence, ["Hosts", hosts.length > 3 && hosts.join(", ")]]),
    ),
  );
}

/** @param {Regression} regression */
function regressionCard({
  slowdown,
  step_seconds: step,
  usual_step_seconds: usual,
  earlier_runs: earlier,
  last_good_run: good,
  diff,
}) {
  return el(
    "article",
    { class: "panel finding" },
    el("h3", {}, `Regression · ${formatChange(slowdown)}`),
    el(
      "p",
      {},
      `A step takes ${formatSeconds(step)}, against ${formatSeconds(usual)} in ${counted(earlier, "earlier run")} of its card and hardware.`,
    ),
    note(`With the last good one, ${good}, as A: ${diff.summary.join(" ")}`),
  );
}

/** @param {Row["lockstep"]} run */
function verdictSentence({ verdict, verdict_reason: reason, findings }) {
  if (verdict === "unknown") return sentence(`the evidence is not enough to say: ${reason}`);
  if (findings.length === 0) return "No rank or collective stands out from its like.";
  return `${counted(findings.length, "finding")}${findings.length > 1 ? ", the costliest first" : ""}.`;
}

/** @param {RunData} data */
export function verdictSection(data) {
  const run = data.row.lockstep;
  const damage =
    run.problems.length > 0 &&
    el("a", { href: "#problems" }, `${counted(run.problems.length, "problem")} with the input.`);
  return el(
    "section",
    { id: "verdict" },
    el(
      "div",
      { class: `verdict ${toneOf(run.verdict)}` },
      el("h2", {}, capitalised(run.verdict)),
      el("p", {}, verdictSentence(run), " ", damage),
    ),
    ...run.findings.map((_, index) => findingCard(data, index)),
    run.regression && regressionCard(run.regression),
  );
}
