import { nameFault } from "../common/describe.js";
import { el, refill } from "../common/dom.js";
import {
  compareText,
  counted,
  formatConfidence,
  formatNumber,
  formatSeconds,
  formatTime,
  joined,
} from "../common/format.js";
import { UrlState } from "../common/url_state.js";
import {
  bar,
  barPart,
  checkbox,
  command,
  dataTable,
  emptyNote,
  note,
  openDialog,
  panel,
  picker,
} from "../common/widgets.js";
import { hostsOf, isNodeName, periodOf } from "./hosts.js";

/** @typedef {import("./hosts.js").Host} Host */

/** @type {[string, string][]} */
const PERIODS = [
  ["", "All time"],
  ["1d", "Last day"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["90d", "Last 90 days"],
  ["dates", "Between dates"],
];

/** @param {UrlState} state */
function periodControls(state) {
  const dateField = (/** @type {string} */ key, /** @type {string} */ label) => {
    const input = el("input", { type: "date", value: state.get(key), change: () => state.set({ [key]: input.value }) });
    return el("label", { class: "field" }, el("span", {}, label), input);
  };
  const period = state.get("period");
  /** @type {[string, string][]} */
  const leastRuns = [
    ["", "1 run or more"],
    ["2", "2 runs or more"],
    ["3", "3 runs or more"],
  ];
  return [
    picker("Period", PERIODS, period, (chosen) => state.set({ period: chosen, from: "", to: "" }, true)),
    ...(period === "dates" ? [dateField("from", "From"), dateField("to", "To")] : []),
    picker("Culprit in", leastRuns, state.get("runs"), (runs) => state.set({ runs })),
  ];
}

/** @param {Host} host */
function showIncidents({ name, incidents }) {
  openDialog(
    name,
    dataTable("Findings", incidents, [
      ["Run", ({ run, page }) => el("a", { href: page }, run), "wrap"],
      ["Captured", ({ time }) => formatTime(time)],
      [
        "Finding",
        (incident) => joined([nameFault(incident), incident.hosts > 1 && `one of ${incident.hosts} hosts`], ", "),
      ],
      ["Lost", ({ lost_seconds: seconds }) => formatSeconds(seconds), "number"],
    ]),
  );
}

/** @param {Host} host */
function incidentsButton(host) {
  return el("button", { class: "link", click: () => showIncidents(host) }, counted(host.runs, "run"));
}

/**
 * @param {Host[]} hosts
 * @param {Map<string, string>} repairs
 * @param {UrlState} state
 */
function hostsTable(hosts, repairs, state) {
  const spared = state.list("keep");
  const excludeBox = (/** @type {Host} */ { name }) => {
    const toggle = (/** @type {boolean} */ isOn) =>
      state.set({ keep: isOn ? spared.filter((one) => one !== name) : [...spared, name] });
    const attributes = {
      "aria-label": `Exclude ${name}`,
      disabled: !isNodeName(name),
      title: !isNodeName(name) && "Slurm has no such name.",
    };
    return checkbox(`exclude ${name}`, isNodeName(name) && !spared.includes(name), toggle, attributes);
  };
  const latest = (/** @type {Host} */ { incidents: [incident] }) =>
    el(
      "div",
      {},
      el("a", { class: "clip", href: incident.page }, incident.run),
      el("div", { class: "aside" }, formatTime(incident.time)),
    );
  return dataTable("Hosts", hosts, [
    ["Exclude", excludeBox, "tick"],
    ["Host", ({ name }) => el("b", { class: "clip", title: name }, name)],
    [
      "GPU-hours lost",
      ({ gpuHours }) =>
        el(
          "div",
          {},
          formatNumber(gpuHours),
          gpuHours < 1 && el("div", { class: "aside" }, formatSeconds(gpuHours * 3600)),
        ),
      "number",
    ],
    [
      el("span", { class: "unseen" }, "Against the worst"),
      ({ gpuHours }) => bar(barPart(Math.max(0.015, gpuHours / hosts[0].gpuHours), "var(--series-1)")),
      "gauge",
    ],
    ["Culprit in", incidentsButton, "number"],
    ["Findings", ({ incidents }) => [...new Set(incidents.map(nameFault))].join(", "), "wrap"],
    [
      "Confidence",
      ({ incidents }) => formatConfidence(Math.max(...incidents.map(({ confidence }) => confidence))),
      "number",
    ],
    ["Latest", latest],
    ["Repaired", ({ name }) => repairs.get(name)?.slice(0, 10) ?? "–"],
  ]);
}

/**
 * @param {FleetData} data
 * @param {UrlState} state
 */
function fleetPanels(data, state) {
  const isInPeriod = periodOf(data, state);
  const incidents = data.incidents.filter(({ time }) => isInPeriod(time));
  const hosts = hostsOf(incidents.filter(({ repaired }) => !repaired)).filter(
    ({ runs }) => !(runs < Number(state.get("runs"))),
  );
  const mended = hostsOf(incidents.filter(({ repaired }) => repaired));
  const repairs = new Map(data.repairs);
  const excluded = hosts
    .map(({ name }) => name)
    .filter((name) => isNodeName(name) && !state.list("keep").includes(name));
  const runs = counted(data.run_times.filter(isInPeriod).length, "run");
  const caveats = note(
    "Only the time that the traces or logs show is counted, and it is shared equally among a finding's hosts. ",
    "Uneven work, mismatched calls and deadlocks are the program's fault, and are left out. ",
    data.findings_without_host > 0 &&
      `In all runs, ${counted(data.findings_without_host, "finding")} named ranks whose host is unknown; a hosts.txt mends that.`,
  );
  return [
    excluded.length > 0 &&
      panel(
        "exclude",
        "Keep jobs off these hosts",
        "",
        command(`sbatch --exclude=${excluded.sort(compareText).join(",")}`),
      ),
    panel(
      "hosts",
      `${counted(hosts.length, "host")} at fault`,
      `The period has ${runs}.`,
      hosts.length > 0 ? hostsTable(hosts, repairs, state) : emptyNote("No host was a culprit in this period."),
      caveats,
    ),
    mended.length > 0 &&
      panel(
        "repaired",
        "Repaired",
        "What came before a repair no longer counts.",
        dataTable("Repaired hosts", mended, [
          ["Host", ({ name }) => name],
          ["Repaired", ({ name }) => formatTime(repairs.get(name) ?? null)],
          ["Before that", incidentsButton],
        ]),
      ),
  ];
}

/**
 * @param {HTMLElement} main
 * @param {FleetData} data
 */
export function showFleet(main, data) {
  document.title = "Fleet · Lockstep";
  const [toolbar, panels] = [el("div", { class: "toolbar" }), el("div")];
  const render = (/** @type {boolean} */ isNewPage) => {
    if (isNewPage) refill(toolbar, ...periodControls(state));
    refill(panels, ...fleetPanels(data, state));
  };
  const state = new UrlState(render);
  const lead = note(
    "The hosts that slowed or hung jobs. A period goes by capture time in UTC, and ends with the newest capture.",
  );
  refill(main, el("h1", {}, "Fleet"), lead, toolbar, panels);
  render(true);
}
