// Uses the page of `scalesim serve` in Chromium. `tests/suite/serve.rs` starts the server on its files, and runs this in
// their folder, with the address as the argument and `scalesim` on the PATH.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { after, test } from "node:test";

import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const MARKUP = "<img src=x onerror=alert(1)>";
const executablePath = execSync('command -v "${CHROMIUM:-chromium}"', { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
after(() => browser.close());

/**
 * A test on a page of a laptop's size, which fails on any error, dialog or request to another server.
 * @param {string} name
 * @param {Record<string, string>} state
 * @param {(page: Page) => Promise<void>} use
 */
function onPage(name, state, use) {
  test(name, async () => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
    /** @type {string[]} */
    const faults = [];
    page.on("console", (message) => faults.push(message.text()));
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`));
    page.on("request", (request) => request.url().startsWith(process.argv[2]) || faults.push(request.url()));
    await page.goto(`${process.argv[2]}#${new URLSearchParams(state)}`);
    await settled(page, /scenario=/);
    await use(page);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page scrolls sideways");
    assert.deepEqual(faults, []);
    await page.close();
  });
}

/**
 * Waits until the URL has some state, and the figures of all its seeds are shown.
 * @param {Page} page
 * @param {RegExp} state
 */
async function settled(page, state) {
  await page.waitForURL((url) => state.test(decodeURIComponent(url.hash)));
  await page.getByText("Drag to zoom").waitFor();
}

/** @param {Page} page */
async function rows(page) {
  return (await page.locator("#answer tbody tr").allInnerTexts()).map((row) => row.split("\t"));
}

/**
 * Runs each command that the page offers, and compares what it prints with its row of the page's table.
 * @param {Page} page
 */
async function assertFiguresAreThoseOfTheCommands(page) {
  const commands = (await page.locator("#commands pre").allInnerTexts()).reverse();
  const printed = commands.map((command) => {
    const lines = execSync(`${command} --no-report`, { encoding: "utf8", stdio: "pipe" }).split("\n");
    return lines[lines.findIndex((line) => line.includes("SLO met")) + 1].split(/ {2,}/).slice(1);
  });
  assert.deepEqual((await rows(page)).map((row) => row.slice(1)), printed);
}

/**
 * A point of the replicas' panel.
 * @param {Page} page
 * @param {number} across a share of the width
 */
async function point(page, across) {
  const panel = page.locator('.nsewdrag[data-subplot="xy2"]');
  await panel.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await panel.boundingBox();
  return /** @type {const} */ ([x + across * width, y + height / 2]);
}

/** @param {Page} page */
const secondsPerPoint = (page) => page.evaluate(() => document.getElementById("chart").data[0].dx);

onPage("a change is made, looked at closely, put through an outage and opened again", { scenario: "day" }, async (page) => {
  await assertFiguresAreThoseOfTheCommands(page);
  await page.getByLabel("Target, slider").focus();
  for (let step = 0; step < 5; step++) await page.keyboard.press("ArrowRight");
  await settled(page, /averageUtilization=55/);
  // 200 and 600 requests a second for 12 hours each need 4 and 12 replicas at 50%, and 4 and 11 at 55%.
  assert.match(await page.locator(".lead").innerText(), /It costs \d% less than the policy as given/);
  await assertFiguresAreThoseOfTheCommands(page);

  assert.equal(await secondsPerPoint(page), 15);
  await page.mouse.move(...(await point(page, 0.49)));
  assert.match(await page.locator("#readout").innerText(), /^11h4[56]m.*\nLoad per second\nload\n200\n/);
  await page.mouse.down();
  await page.mouse.move(...(await point(page, 0.52)), { steps: 4 });
  await page.mouse.up();
  await settled(page, /from=42\d{3}&until=4[45]\d{3}/);
  assert.equal(await secondsPerPoint(page), 1);

  const mark = await page.locator("#chart .scatterlayer .point").first().boundingBox();
  await page.mouse.click(mark.x + mark.width / 2, mark.y + mark.height / 2);
  await page.locator("#decision tr", { hasText: /changed policy\s*12h(\d+m)?(\d+s)?\s*4 to \d+.*cpu/ }).waitFor();

  await page.getByLabel("What").selectOption("create-failure");
  await page.getByLabel("From").fill("11h55m");
  await page.getByLabel("For", { exact: true }).fill("1h");
  await page.keyboard.press("Enter");
  await settled(page, /fault=kind=create-failure/);
  // For 55 minutes, 4 replicas serve 400 of 600 requests a second: 660,000 of 34,560,000 fail, and a few as others start.
  const withOutage = await rows(page);
  withOutage.forEach(([, isMet, errors]) => assert.ok(isMet === "no" && /^(1\.9|2\.0)/.test(errors), errors));
  await assertFiguresAreThoseOfTheCommands(page);

  await page.reload();
  await settled(page, /from=42/);
  assert.deepEqual(await rows(page), withOutage);
  assert.equal(await secondsPerPoint(page), 1);
  const target = page.getByLabel("Target", { exact: true });
  assert.equal(await target.inputValue(), "55");

  await page.getByText("as a diff").click();
  await page.getByText(/\+\[\[fault\]\][^]*\+ +averageUtilization: 55/).waitFor();

  await target.fill("most");
  await page.keyboard.press("Enter");
  await page.locator(".control", { has: target }).getByText(/error: .*averageUtilization/).waitFor();
  assert.deepEqual(await rows(page), withOutage);
  assert.match(decodeURIComponent(page.url()), /averageUtilization=55/);
  await page.getByText("back to 50").click();
  await page.getByText("In the changed world, the policy misses").waitFor();
  assert.equal(await page.locator(".error:visible").count(), 0);
});

onPage("the keyboard reaches the values, the decisions and any other key", { scenario: "day" }, async (page) => {
  await page.locator("#chart").focus();
  for (let step = 0; step < 75; step++) await page.keyboard.press("ArrowRight");
  assert.match(await page.locator("#readout").innerText(), /^18h\nLoad per second\nload\n600\n/);
  await page.keyboard.press("Enter");
  await page.locator("#decision tr", { hasText: "stays 1" }).waitFor();
  await page.getByText("Previous change").press("Enter");
  await page.locator("#decision tr", { hasText: /\d to 1\d/ }).waitFor();
  await page.getByText("Zoom in").press("Enter");
  await settled(page, /from=32\d{3}&until=54\d{3}/);

  await page.getByLabel("Another key").fill("scenario.load.0.file");
  await page.keyboard.press("Enter");
  await page.getByText("the page cannot set a file or a script").waitFor();
  await page.getByLabel("Another key").fill("scenario.workload.balancer");
  await page.keyboard.press("Enter");
  await page.getByLabel("scenario.workload.balancer").selectOption("least-busy");
  await settled(page, /balancer=least-busy/);
  await assertFiguresAreThoseOfTheCommands(page);
});

onPage("a zoom keeps a change that is still running", { scenario: "day" }, async (page) => {
  // The first question about the change is never sent, as if its run took long.
  await page.route("**/ask", () => {}, { times: 1 });
  await page.getByLabel("Target", { exact: true }).fill("55");
  await page.keyboard.press("Enter");
  await page.waitForTimeout(500);
  await page.getByText("Zoom in").click();
  await settled(page, /from=/);
  assert.match(decodeURIComponent(page.url()), /averageUtilization=55/);
});

onPage("a service is picked in the call graph, and names stay text", { scenario: MARKUP }, async (page) => {
  await page.locator("#graph").getByRole("button", { name: MARKUP }).click();
  await settled(page, /service=<img/);
  assert.equal(await page.locator("#description").innerText(), MARKUP);
  await page.mouse.move(...(await point(page, 0.5)));
  // Each of the 100 requests a second makes three calls.
  assert.match(await page.locator("#readout").innerText(), /load\n300\n/);
  await page.getByLabel("What").selectOption("crash");
  await page.getByLabel("From").press("Enter");
  await settled(page, /fault=kind=crash/);
  await page.getByText("as a diff").click();
  await page.getByText(`+service = "${MARKUP}"`).waitFor();
  await assertFiguresAreThoseOfTheCommands(page);
  assert.equal(await page.locator("img").count(), 0);
});

onPage("the recorded history is drawn, also in the dark", { scenario: "recorded" }, async (page) => {
  await page.mouse.move(...(await point(page, 0.75)));
  assert.match(await page.locator("#readout").innerText(), /^2026-03-02 00:4[45].*recorded\n7\n/s);
  await page.emulateMedia({ colorScheme: "dark" });
  await page.waitForFunction(() => document.getElementById("chart").layout.paper_bgcolor === "#17191c");
});
