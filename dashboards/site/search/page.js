import { el, refill } from "../common/dom.js";
import { counted, formatChange, formatSeconds, sentence } from "../common/format.js";
import { badge, dataTable, emptyNote, facts, note, panel, picker } from "../common/widgets.js";
import { trialsChart } from "./chart.js";
import { compareScores, isSuccess, nameOutcome, scoreWithNoise } from "./trials.js";

/** @param {Trial} trial */
function linksOfTrial({ runs, pages, logs }) {
  // Whatever the path holds, it stays a path from this page.
  const logsUrl = logs && `./${logs.split("/").map(encodeURIComponent).join("/")}`;
  return el(
    "span",
    { class: "trial-links" },
    ...pages.map((href, index) =>
      el("a", { href, title: runs?.[index] }, pages.length > 1 ? `run ${index + 1}` : "run"),
    ),
    logsUrl && el("a", { href: logsUrl }, "logs"),
  );
}

/** @param {SearchData} search */
function bestConfiguration({ trials, best, keys, unit }) {
  const successes = trials.filter(isSuccess);
  const winner = successes.find(({ trial }) => trial === best);
  if (!winner) return [emptyNote("No trial has succeeded.")];
  const [first] = successes;
  const change = first !== winner && first.score !== 0 && (winner.score - first.score) / Math.abs(first.score);
  return [
    facts(
      keys.map((key) => [key, String(winner.config[key])]),
      "facts settings",
    ),
    facts([
      ["Score", scoreWithNoise(winner, unit)],
      [`Against trial ${first.trial}`, change !== false && formatChange(change)],
      [`Trial ${winner.trial}`, linksOfTrial(winner)],
    ]),
  ];
}

/**
 * @param {SearchData} search
 * @param {Trial[]} trials
 */
function tableOfTrials({ keys, unit, best }, trials) {
  const outcome = (/** @type {Trial} */ trial) =>
    trial.trial === best ? badge("Best", "good") : badge(nameOutcome(trial.status), isSuccess(trial) ? "plain" : "bad");
  /** @type {[string, (trial: Trial) => Child][]} */
  const settings = keys.map((key) => [key, ({ config }) => String(config[key])]);
  return dataTable("Trials", trials, [
    ["Trial", ({ trial }) => trial, "number"],
    ["Outcome", outcome],
    ["Score", (trial) => isSuccess(trial) && scoreWithNoise(trial, unit), "number"],
    ...settings,
    ["Took", ({ seconds }) => seconds != null && formatSeconds(seconds), "number"],
    ["Links", linksOfTrial],
    ["Reason", (trial) => !isSuccess(trial) && trial.reason, "wrap key-name"],
  ]);
}

/** @param {SearchData} search */
function trialsPanel(search) {
  const table = el("div", {}, tableOfTrials(search, search.trials));
  const bestFirst = [
    ...search.trials.filter(isSuccess).sort((a, b) => compareScores(search, a, b)),
    ...search.trials.filter((trial) => !isSuccess(trial)),
  ];
  const order = picker(
    "Order",
    [
      ["trial", "By trial"],
      ["score", "Best first"],
    ],
    "trial",
    (chosen) => refill(table, tableOfTrials(search, chosen === "score" ? bestFirst : search.trials)),
  );
  return panel("trials", "Trials", "", el("div", { class: "toolbar" }, order), table);
}

/**
 * @param {HTMLElement} main
 * @param {SearchData} data
 */
export function showSearch(main, data) {
  // Trials that run at once end in any order.
  const search = { ...data, trials: [...data.trials].sort((a, b) => a.trial - b.trial) };
  const { name, objective, better, policy, trials, warnings, stopped_by: stoppedBy } = search;
  const failed = trials.filter((trial) => !isSuccess(trial)).length;
  document.title = `${name} · Lockstep`;
  refill(
    main,
    el("h1", {}, name),
    note("A search for the best configuration."),
    facts([
      ["Objective", `${objective}, ${better} is better`],
      ["Policy", policy],
      ["Tried", `${counted(trials.length, "trial")}${failed > 0 ? `, of which ${failed} failed` : ""}`],
      ["Stopped by", stoppedBy],
    ]),
    ...warnings.map((warning) => el("p", { class: "caution" }, sentence(warning))),
    panel("best", "Best configuration", "", ...bestConfiguration(search)),
    panel("scores", "Score by trial", "", trialsChart(search)),
    trials.length > 0 && trialsPanel(search),
  );
}
