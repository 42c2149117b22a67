// The page of a real search, and the same page with other data in it.
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { drawn, follow, inBrowser } from "./browser.mjs";

const hostile = `</script><!--${process.env.HOSTILE}`;
const real = new URL(`${process.env.SITE}/${process.env.PAGE}`);
const KINDS = ["out_of_memory", "crash", "timeout", "missing_metric"];

/** A trial for each outcome, which is a score or a kind of failure. */
async function show(page, outcomes, changes = {}) {
  const trials = outcomes.map((outcome, trial) => ({
    trial,
    config: { tp: trial },
    ...(typeof outcome === "number"
      ? { status: "success", score: outcome, noise: trial % 2 ? outcome / 20 : null }
      : { status: outcome, score: null, noise: null, reason: "exit status 1" }),
    seconds: 12,
    runs: [],
    pages: [],
    logs: `trials/${trial}`,
  }));
  const search = { name: "n", objective: "o", unit: "s", better: "lower", policy: "model", keys: ["tp"] };
  const data = JSON.stringify({ ...search, stopped_by: null, warnings: [], best: null, trials, ...changes });
  const html = (await readFile(real, "utf8")).replace(/(?<=<script id="data" type="application\/json">)[^<]*/, () =>
    data.replaceAll("<", "\\u003c"),
  );
  const url = new URL("other.html", real);
  await writeFile(url, html);
  await page.goto(url.href);
  await drawn(page);
  assert.doesNotMatch(await page.locator("main").innerHTML(), /undefined|NaN|Infinity|\[object |>null<|>false</);
}

const places = (page, status) =>
  page
    .locator(`[data-status=${status}]`)
    .evaluateAll((marks) => marks.map((mark) => mark.transform.baseVal[0].matrix).map(({ e, f }) => [e, f]));

/** The trials at which the line of the best so far begins or steps. */
async function records(page) {
  const path = await page.locator(".chart .best-so-far").getAttribute("d");
  const marks = await places(page, "success");
  return [...path.matchAll(/([\d.]+)[ V]([\d.]+)/g)].map(([, x, y]) =>
    marks.findIndex((mark) => Math.hypot(mark[0] - x, mark[1] - y) < 0.01),
  );
}

inBrowser({
  async "a real search links to its runs and logs, and its text stays text"(page) {
    await drawn(page);
    assert.ok((await page.locator("#trials").textContent()).includes(`ValueError: ${hostile}`));
    assert.equal(await page.locator("img").count(), 0);
    assert.deepEqual([(await places(page, "success")).length, (await places(page, "crash")).length], [1, 1]);

    const logs = await page
      .locator("#trials tr", { hasText: "Crash" })
      .getByText("logs")
      .evaluate(({ href }) => href);
    assert.match(await readFile(new URL(`${logs}/stderr.log`), "utf8"), /ValueError/);
    const run = await page.locator("#best a").first().getAttribute("title");
    await follow(page, "run");
    assert.equal(await page.locator("h1").textContent(), run);
  },

  async "the line follows the best so far, in either direction"(page) {
    await show(page, [3, 4, "crash", 2, 2, 1, 5], { best: 5 });
    assert.deepEqual(await records(page), [0, 2, 4]);
    assert.match(await page.locator("#best").textContent(), /tp5Score1\ss ± 50\smsAgainst trial 0−66.7%/);
    assert.equal((await page.locator(".whisker").getAttribute("d")).match(/V/g).length, 3);

    await show(page, [3, 4, "crash", 2, 2, 1, 500], { best: 6, better: "higher" });
    assert.deepEqual(await records(page), [0, 1, 5]);
    await page.getByText("The scale is logarithmic").waitFor();
    await page.getByLabel("Order").selectOption("Best first");
    assert.equal((await page.locator("#trials td:first-child").allTextContents()).join(""), "6103452");
  },

  async "no trial, no success, and scores that are zero or equal"(page) {
    await show(page, []);
    await page.getByText("No trial has ended yet").waitFor();
    await show(page, KINDS);
    await page.getByText("No trial has succeeded").waitFor();
    const rows = await Promise.all(KINDS.map(async (kind) => (await places(page, kind))[0][1]));
    assert.equal(new Set(rows).size, 4);
    for (const scores of [[0], [2, 2], [-1, 0]]) await show(page, scores, { best: 0 });
  },

  async "a thousand trials fit a phone"(page) {
    await page.setViewportSize({ width: 360, height: 740 });
    const outcomes = Array.from({ length: 1000 }, (_, index) => KINDS[index % 20] ?? 2 + Math.sin(index));
    await show(page, outcomes, { best: 11 });
    assert.equal(await page.locator("[data-status]").count(), 1000);
    assert.equal(await page.locator("#trials tbody tr").count(), 1000);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  },

  async "names, keys and warnings stay text, and a path stays a path"(page) {
    const trial = { trial: 0, status: "success", score: 1, config: { [hostile]: hostile }, runs: [], pages: [] };
    const trials = [{ ...trial, logs: "javascript:a#b" }];
    await show(page, [], { name: hostile, unit: hostile, keys: [hostile], warnings: [hostile], best: 0, trials });
    assert.equal(await page.locator("h1").textContent(), hostile);
    assert.equal(await page.locator(".caution").textContent(), `${hostile}.`);
    assert.equal(await page.locator("img").count(), 0);
    assert.equal(await page.locator("#best a").evaluate(({ href }) => href), `${process.env.SITE}/javascript%3Aa%23b`);
  },
});
