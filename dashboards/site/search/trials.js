import { capitalised, formatMetric, joined, spaced } from "../common/format.js";

/**
 * @param {Trial} trial
 * @returns {trial is Success}
 */
export function isSuccess(trial) {
  return trial.status === "success" && typeof trial.score === "number";
}

/**
 * Negative if `a` is the better.
 * @param {SearchData} search
 * @param {Success} a
 * @param {Success} b
 */
export function compareScores({ better }, a, b) {
  return better === "lower" ? a.score - b.score : b.score - a.score;
}

/** @param {string} status */
export function nameOutcome(status) {
  return capitalised(spaced(status));
}

/**
 * @param {Success} trial
 * @param {string} unit
 */
export function scoreWithNoise({ score, noise }, unit) {
  return joined([formatMetric(score, unit), noise != null && formatMetric(noise, unit)], " ± ");
}

/**
 * @param {Trial} trial
 * @param {SearchData} search
 */
export function describeTrial(trial, { keys, unit }) {
  const outcome = isSuccess(trial) ? scoreWithNoise(trial, unit) : spaced(trial.status);
  return `Trial ${trial.trial}: ${outcome}\n${keys.map((key) => `${key} ${trial.config[key]}`).join(", ")}`;
}
