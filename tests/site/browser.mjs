// tests/end_to_end/test_site.py makes the site that each of these files expects, and says where it is.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { chromium } from "playwright-core";

const site = process.env.SITE;

/** Runs each case in a fresh page. Any message on the console, dialog, or request to elsewhere fails it. */
export function inBrowser(cases) {
  test("in Chromium", async (suite) => {
    const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
    for (const [name, check] of Object.entries(cases)) {
      await suite.test(name, async () => {
        const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
        page.setDefaultTimeout(60_000);
        const complaints = [];
        page.on("console", (message) => complaints.push(message.text()));
        page.on("pageerror", (error) => complaints.push(error.stack));
        page.on("dialog", (dialog) => complaints.push(dialog.message()) && dialog.dismiss());
        page.on("request", (request) => request.url().startsWith(site) || complaints.push(request.url()));
        await page.goto(`${site}/${process.env.PAGE ?? "index.html"}`);
        await check(page);
        assert.deepEqual(complaints, []);
        await page.close();
      });
    }
    await browser.close();
  });
}

export const runNames = (page) => page.locator("#runs th.run a").allTextContents();

export const rowOf = (page, name) => page.locator("#runs tr", { has: page.getByRole("link", { name, exact: true }) });

/** Waits until every chart is drawn. */
export async function drawn(page) {
  await page.waitForLoadState();
  await page.waitForFunction(() => document.querySelector("h1") && !document.querySelector(".chart:empty"));
}

export async function follow(page, name) {
  const link = page.getByRole("link", { name, exact: true }).first();
  const url = await link.evaluate(({ href }) => href);
  await link.click();
  await page.waitForURL(url);
  await drawn(page);
}

export async function downloadCsv(page) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Download CSV").click()]);
  const text = (await readFile(await download.path(), "utf8")).replace("\ufeff", "");
  const cellsOf = (line) =>
    [...`${line},`.matchAll(/("(?:[^"]|"")*"|[^,]*),/g)].map(([, cell]) =>
      cell.replace(/^"|"$/g, "").replaceAll('""', '"'),
    );
  const [header, ...lines] = text.trimEnd().split("\r\n").map(cellsOf);
  return lines.map((cells) => Object.fromEntries(header.map((name, index) => [name, cells[index]])));
}
