// @ts-check
// Uses the audit page in a real browser. Arguments: Chromium, the page, and a prefix for screenshots.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [executablePath, file, shots] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
  for (const width of [360, 1200]) {
    const page = await browser.newPage({ colorScheme, viewport: { width, height: 900 } });
    /** @type {string[]} */
    const faults = [];
    page.on("request", (request) => request.url().startsWith("file:") || faults.push(request.url()));
    page.on("pageerror", (error) => faults.push(error.message));
    await page.goto(pathToFileURL(file).href);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, "the page scrolls sideways");
    await page.screenshot({ path: `${shots}-${colorScheme}-${width}.png`, fullPage: true });

    const shown = page.locator("details:not([hidden])");
    const namespace = (await shown.first().getAttribute("data-namespace")) ?? "";
    await page.selectOption("#namespace", namespace);
    const own = await page.locator(`details[data-namespace="${namespace}"]`).count();
    assert.equal(await shown.count(), Math.min(own, 50));
    assert.match(await page.innerText("h1"), new RegExp(` of ${own} workload`));
    const tile = page.locator(".tile").first();
    await tile.click();
    assert.match(await page.innerText("#shown"), new RegExp(` of ${await tile.locator("b").innerText()}$`));
    await shown.last().locator("summary").click();
    await shown.last().getByText("Fix: ").first().waitFor({ state: "attached" });
    await page.fill("#search", "no such workload");
    assert.equal(await shown.count(), 0);
    assert.deepEqual(faults, []);
    await page.close();
  }
}
await browser.close();
