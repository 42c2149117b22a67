import { chartBox, gridLine, roundTicks, seriesColour, tickLabel } from "../charts/axes.js";
import { marker } from "../charts/markers.js";
import { el, shape } from "../common/dom.js";
import { formatMetric } from "../common/format.js";
import { emptyNote, legend, note } from "../common/widgets.js";
import { compareScores, describeTrial, isSuccess, nameOutcome } from "./trials.js";

// A kind's place here picks its marker, after the successes'.
const FAILURE_KINDS = ["out_of_memory", "crash", "timeout", "missing_metric"];
const FAILURE_ROW_HEIGHT = 20;
const LOGARITHMIC_FROM = 20;

/**
 * An axis that spans the scores and their noise. It need not start at zero, since the best scores lie close together.
 * @param {Success[]} successes At least one.
 */
function scoreAxis(successes) {
  const scores = successes.map(({ score }) => score);
  const [least, most] = [Math.min(...scores), Math.max(...scores)];
  if (least > 0 && most / least >= LOGARITHMIC_FROM) {
    const [first, last] = [Math.floor(Math.log10(least)), Math.ceil(Math.log10(most))];
    const ticks = Array.from({ length: last - first + 1 }, (_, index) => 10 ** (first + index));
    const shareOf = (/** @type {number} */ score) => (Math.log10(Math.max(score, ticks[0])) - first) / (last - first);
    return { ticks, shareOf, isLogarithmic: true };
  }
  const low = Math.min(...successes.map(({ score, noise }) => score - (noise ?? 0)));
  const high = Math.max(...successes.map(({ score, noise }) => score + (noise ?? 0)));
  // Labels have three digits, so a narrower span would repeat them.
  const span = Math.max(high - low, Math.abs(high) / 20);
  const step = roundTicks(span, 5)[1];
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1);
  const ticks = Array.from({ length: count + 1 }, (_, index) => (first + index) * step);
  return { ticks, shareOf: (/** @type {number} */ score) => (score / step - first) / count, isLogarithmic: false };
}

/**
 * Those that were better than all before them.
 * @param {SearchData} search
 */
function recordHolders(search) {
  /** @type {Success[]} */
  const holders = [];
  for (const trial of search.trials.filter(isSuccess)) {
    const before = holders.at(-1);
    if (!before || compareScores(search, trial, before) < 0) holders.push(trial);
  }
  return holders;
}

/**
 * @param {SearchData} search
 * @param {number} width
 */
function plotTrials(search, width) {
  const { trials, unit } = search;
  const successes = trials.filter(isSuccess);
  const failures = trials.filter((trial) => !isSuccess(trial));
  const kinds = [...new Set([...FAILURE_KINDS, ...failures.map(({ status }) => status)])];
  const rows = kinds.filter((kind) => failures.some(({ status }) => status === kind));

  const [left, right, top] = [96, width - 12, 10];
  const bottom = successes.length > 0 ? Math.min(320, 0.7 * width) : 0;
  const rowY = (/** @type {string} */ kind) => bottom + 6 + FAILURE_ROW_HEIGHT * (rows.indexOf(kind) + 1);
  const foot = bottom + FAILURE_ROW_HEIGHT * rows.length + (rows.length > 0 ? 14 : 0);
  const [first, last] = [trials[0].trial, trials[trials.length - 1].trial];
  const slot = (right - left) / (last - first + 1);
  const xOf = (/** @type {number} */ number) => left + slot * (number - first + 0.5);
  const numbers = roundTicks(last, Math.max(2, width / 70)).filter(
    (number) => Number.isInteger(number) && number >= first && number <= last,
  );

  const drawTrial = (/** @type {Trial} */ trial, /** @type {number} */ y, /** @type {number} */ series) => {
    const isBest = trial.trial === search.best;
    const scale = isBest ? 1 : Math.min(1, Math.max(0.45, slot / 10));
    return shape(
      "g",
      { "data-status": trial.status, transform: `translate(${xOf(trial.trial)} ${y}) scale(${scale})` },
      shape("title", {}, describeTrial(trial, search)),
      isBest && shape("circle", { class: "best-ring", r: 9 }),
      marker(series, 0, 0),
    );
  };
  const drawScores = () => {
    const { ticks, shareOf } = scoreAxis(successes);
    const yOf = (/** @type {number} */ score) => bottom - (bottom - top) * Math.min(1, shareOf(score));
    const steps = recordHolders(search).map(({ trial, score }, index) =>
      index === 0 ? `M${xOf(trial)} ${yOf(score)}` : `H${xOf(trial)}V${yOf(score)}`,
    );
    const bars = successes.map(({ trial, score, noise }) =>
      noise ? `M${xOf(trial)} ${yOf(score - noise)}V${yOf(score + noise)}` : "",
    );
    return [
      ...ticks.map((tick) => gridLine(left, right, yOf(tick), formatMetric(tick, unit === "s" ? unit : ""))),
      shape("path", { class: "curve best-so-far", d: `${steps.join("")}H${right}` }),
      shape("path", { class: "whisker", stroke: seriesColour(0), "stroke-width": 1.5, d: bars.join("") }),
      ...successes.map((trial) => drawTrial(trial, yOf(trial.score), 0)),
    ];
  };
  return shape(
    "svg",
    { width, height: foot + 42, role: "img", "aria-label": "Each trial's score, and the best so far" },
    ...(successes.length > 0 ? drawScores() : []),
    ...rows.map((kind) => gridLine(left, right, rowY(kind), nameOutcome(kind))),
    ...failures.map((trial) => drawTrial(trial, rowY(trial.status), kinds.indexOf(trial.status) + 1)),
    ...numbers.map((number) => tickLabel(xOf(number), foot + 14, `${number}`, "middle")),
    tickLabel((left + right) / 2, foot + 34, "trial", "middle", "axis-name"),
  );
}

/** @param {SearchData} search */
export function trialsChart(search) {
  if (search.trials.length === 0) return emptyNote("No trial has ended yet.");
  const successes = search.trials.filter(isSuccess);
  const key = (/** @type {SVGElement} */ mark) => shape("svg", { width: 20, height: 20 }, mark);
  return el(
    "div",
    {},
    successes.length > 0 &&
      legend([
        [key(marker(0, 10, 10)), search.unit === "" || search.unit === "s" ? "Score" : `Score (${search.unit})`],
        [key(shape("path", { class: "curve best-so-far", d: "M0 10h20" })), "Best so far"],
        [key(shape("circle", { class: "best-ring", cx: 10, cy: 10, r: 8 })), "Best"],
      ]),
    chartBox((width) => [plotTrials(search, width)]),
    note(
      successes.some(({ noise }) => noise) && "A bar is one standard error either way. ",
      successes.length > 0 && scoreAxis(successes).isLogarithmic && "The scale is logarithmic.",
    ),
  );
}
