import { el } from "./dom.js";

/**
 * @param {string} id
 * @param {string} title
 * @param {string} lead
 * @param {...Child} content
 */
export function panel(id, title, lead, ...content) {
  return el("section", { id, class: "panel" }, el("h2", {}, title), lead !== "" && note(lead), ...content);
}

/** @param {...Child} content */
export function note(...content) {
  return el("p", { class: "note" }, ...content);
}

/** @param {...Child} content */
export function emptyNote(...content) {
  return el("p", { class: "empty" }, ...content);
}

/**
 * @param {string} summary
 * @param {...Child} content Shown once the reader asks for it.
 */
export function folded(summary, ...content) {
  return el("details", {}, el("summary", {}, summary), ...content);
}

/**
 * @param {string} text
 * @param {"good" | "warn" | "bad" | "plain"} tone
 * @param {string} [explanation]
 */
export function badge(text, tone, explanation) {
  return el("span", { class: `badge ${tone}`, title: explanation || null }, text);
}

/** @param {[label: string, value: Child][]} entries Those without a value are left out. */
export function facts(entries, style = "facts") {
  const given = entries.filter(([, value]) => value !== "" && value !== false && value != null);
  return el(
    "dl",
    { class: style },
    ...given.map(([label, value]) => el("div", {}, el("dt", {}, label), el("dd", {}, value))),
  );
}

/**
 * @param {string} label
 * @param {HTMLElement} wide
 */
export function scroller(label, wide) {
  return el("div", { class: "scroller", role: "region", "aria-label": label, tabindex: 0 }, wide);
}

/**
 * @template Item
 * @param {string} label
 * @param {Item[]} items
 * @param {[heading: Child, cell: (item: Item) => Child, style?: string][]} columns
 */
export function dataTable(label, items, columns) {
  const headings = columns.map(([heading, , style]) => el("th", { scope: "col", class: style }, heading));
  const rows = items.map((item) =>
    el("tr", {}, ...columns.map(([, cell, style]) => el("td", { class: style }, cell(item)))),
  );
  return scroller(label, el("table", {}, el("thead", {}, el("tr", {}, ...headings)), el("tbody", {}, ...rows)));
}

/**
 * @param {string} label
 * @param {[value: string, text: string][]} options
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function picker(label, options, chosen, choose) {
  const select = el(
    "select",
    { "aria-label": label, "data-key": `pick ${label}`, change: (event) => choose(event.target.value) },
    ...options.map(([value, text]) => el("option", { value, selected: value === chosen }, text)),
  );
  return el("label", { class: "field" }, el("span", {}, label), select);
}

/**
 * @param {string} key
 * @param {boolean} checked
 * @param {(checked: boolean) => void} toggle
 * @param {import("./dom.js").Attributes} [attributes]
 */
export function checkbox(key, checked, toggle, attributes = {}) {
  const change = (/** @type {any} */ event) => toggle(event.target.checked);
  return el("input", { type: "checkbox", "data-key": key, checked, change, ...attributes });
}

/** @param {string} text */
export function command(text) {
  const code = el("code", {}, text);
  const copy = async () => {
    getSelection()?.selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected"; // plain HTTP has no clipboard
    }
  };
  const button = el("button", { click: copy, blur: () => (button.textContent = "Copy") }, "Copy");
  return el("div", { class: "command" }, el("pre", {}, code), button);
}

/**
 * @param {string} title
 * @param {...Child} content
 */
export function openDialog(title, ...content) {
  /** @type {HTMLDialogElement} */
  const dialog = el(
    "dialog",
    {
      "aria-label": title,
      close: () => dialog.remove(),
      click: (event) => event.target === dialog && dialog.close(),
    },
    el("div", {}, el("h2", {}, title), ...content, el("button", { click: () => dialog.close() }, "Close")),
  );
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * @param {number} share From 0 to 1.
 * @param {string} colour
 */
export function barPart(share, colour) {
  return el("span", { style: `width: ${100 * (share || 0)}%; background: ${colour}` });
}

/** @param {...Child} parts */
export function bar(...parts) {
  return el("div", { class: "bar", "aria-hidden": "true" }, ...parts);
}

/** @param {[mark: string | Node, label: Child][]} entries A mark is a colour, or a picture. */
export function legend(entries) {
  const swatch = (/** @type {string | Node} */ mark) =>
    typeof mark === "string" ? el("i", { style: `background: ${mark}` }) : mark;
  return el("ul", { class: "legend" }, ...entries.map(([mark, label]) => el("li", {}, swatch(mark), label)));
}
