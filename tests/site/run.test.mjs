import assert from "node:assert/strict";
import { drawn, follow, inBrowser } from "./browser.mjs";

const textOf = (page, selector) => page.locator(selector).first().innerText();

inBrowser({
  async "the verdict comes first, with the finding's evidence and chain of waits"(page) {
    await follow(page, "straggler");
    assert.match(
      await textOf(page, "main section"),
      /^Degraded[^]*Slow compute · rank 1 on gpu-000[^]*Peer time per step/,
    );
    assert.deepEqual(await page.locator(".chain b").allTextContents(), ["Rank 1", "Ranks 0, 3", "Their other groups"]);
    assert.match(
      await textOf(page, "#recompute"),
      /lockstep metric --trace RESULTS --run=straggler --metric avg_step_time/,
    );
  },

  async "the replay shows what mending or a faster network would win"(page) {
    await follow(page, "straggler");
    assert.match(await textOf(page, "#verdict"), /A step would win\s+[\d.]+\sms/i);
    assert.equal(await page.locator("#what-if .curve").count(), 3);
    assert.match(await textOf(page, "#what-if"), /Bandwidth between nodes[^]*The unchanged replay is off by/);
  },

  async "the heat map points at the culprit, and the arrow keys read it"(page) {
    await follow(page, "straggler");
    assert.match(await textOf(page, "#heat-map .readout"), /^Highest: rank 1, step \d: \+(19|20)\d%/);
    await page.locator("#heat-map .cells").press("ArrowRight");
    assert.match(await textOf(page, "#heat-map .readout"), /^rank 2, step/);
    await page.getByLabel("Colour by").selectOption("wait");
    await drawn(page);
    assert.match(await textOf(page, "#heat-map .readout"), /^Highest: rank [023],/);
  },

  async "the charts and tables have the job's own numbers"(page) {
    await follow(page, "fast");
    // Gradients of 2^24 elements go round a ring of two, and each host holds one tensor group.
    assert.match(await textOf(page, "#collectives tbody tr"), /all reduce\s+ranks [01], [23]\s+\d\s+(32|64)\sMiB/);
    await page.getByLabel("Dimension").selectOption("data");
    assert.match(await textOf(page, "#matrix .readout"), /rank 3 to 1: (32|64)\sMiB/);
    await page.getByLabel("Between").selectOption("host");
    assert.match(await textOf(page, "#matrix .readout"), /host gpu-001 to gpu-000: (64|128)\sMiB/);
    assert.deepEqual(await page.locator("#bandwidth .legend li").allTextContents(), [
      "all reduce (data)",
      "all reduce (tensor)",
    ]);
    assert.match(await page.locator("#bursts svg").textContent(), /data: sent by a rank.*tensor: sent by a rank/);
    assert.match(await textOf(page, "#breakdown .legend"), /^Compute 8(\.\d+)?\sms/);
    assert.match(await textOf(page, "#kernels tbody"), /nccl/);
  },

  async "damage and coverage are shown"(page) {
    await follow(page, "damaged");
    assert.match(await textOf(page, "#verdict"), /1 problem with the input/);
    assert.match(await textOf(page, "#problems"), /Ranks read\s+3 of 4[^]*rank3_trace.json.gz/);
  },
});
