// @ts-check
// The pages of a running `ringctl demo --serve`, in a real browser. `.ci/pages` starts both.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { after, afterEach, test } from "node:test";
import axe from "axe-core";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const { PAGES_URL = "", FLEET, RINGCTL = "", CHROMIUM, SCREENSHOTS } = process.env;
const browser = await chromium.launch({ executablePath: CHROMIUM });
after(() => browser.close());

/** Errors in the console, dialogs, and requests to other hosts. @type {string[]} */
const complaints = [];
afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  assert.deepEqual(complaints.splice(0), []);
});

/** @param {...string} words */
const ringctl = (...words) => execFileSync(RINGCTL, words, { cwd: FLEET, encoding: "utf8", stdio: "pipe" }).trim();

/** @param {string} app @returns {string} */
const changeOf = (app) => JSON.parse(ringctl("changes", "--app", app, "--format", "json")).changes[0].id;

/** @param {string} path @param {import("playwright-core").BrowserContextOptions} options */
async function open(path, options = {}) {
  const page = await (await browser.newContext({ baseURL: PAGES_URL, ...options })).newPage();
  page.setDefaultTimeout(90_000);
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("dialog", (dialog) => complaints.push(`a dialog: ${dialog.message()}`));
  page.on("console", (line) => line.text().includes("Content Security Policy") && complaints.push(line.text()));
  page.on("request", (request) => request.url().startsWith(PAGES_URL) || complaints.push(request.url()));
  await page.goto(path);
  return page;
}

/** @param {Page} page @param {string} text */
async function tabTo(page, text) {
  for (let presses = 0; presses < 100; presses++) {
    await page.keyboard.press("Tab");
    if (await page.evaluate((text) => document.querySelector("a:focus")?.textContent?.startsWith(text), text)) return;
  }
  assert.fail(`the keyboard never reaches "${text}"`);
}

test("a running stage's log grows, with no reload", async (context) => {
  // The demo's stages do not end while this file exists.
  context.after(() => rmSync(`${FLEET}/cloud/held`, { force: true }));
  writeFileSync(`${FLEET}/cloud/held`, "");
  const page = await open(`/changes/${changeOf("api")}`);
  const held = page.locator("#live .outputs > div", { hasText: "4 of 5", hasNotText: "5 of 5" }).first();
  await held.waitFor();
  if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/live.png`, fullPage: true });
  await held.locator("a").click();
  await page.waitForURL(/log/);
  await page.evaluate(() => (window.name = String(performance.timeOrigin)));
  assert.doesNotMatch(await page.locator("#log").innerText(), /5 of 5/);
  rmSync(`${FLEET}/cloud/held`);
  await page.getByText(/5 of 5/).waitFor();
  await page.locator(".meta").getByText("passed").waitFor();
  assert.ok(await page.evaluate(() => window.name === String(performance.timeOrigin)), "it was reloaded");
});

test("the front page says what needs a person, what moves, and what runs where", async () => {
  const page = await open("/", { permissions: ["clipboard-read", "clipboard-write"] });
  const needs = await page.locator("#needs .title").allInnerTexts();
  assert.deepEqual(needs.slice(0, 2), ["search: version → 1.13.0", "billing: version → 2.8.0"]);
  assert.match(await page.locator("#moving").innerText(), /api: version → 5\.1\.0/);
  assert.deepEqual(await page.locator("#app-billing td").allInnerTexts(), ["2.8.0", "2.8.0", "2.7.1"]);
  await page.getByRole("button", { name: "Copy" }).first().click();
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  assert.equal(copied, `ringctl retry ${changeOf("search").split("-").pop()}`);
});

for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
  for (const width of [1280, 375]) {
    test(`every page is accessible and fits, ${colorScheme} and ${width} wide`, async () => {
      const page = await open("/", { colorScheme, viewport: { width, height: 800 } });
      const failed = `/changes/${changeOf("search")}`;
      const paths = {
        front: "/",
        changes: "/changes",
        moving: `/changes/${changeOf("api")}`,
        failed,
        log: `${failed}/log?cell=cell-05&app=search&stage=migrate`,
        cells: "/cells",
        cell: "/cells/cell-11",
        quarantined: "/cells/cell-12",
        missing: "/cells/cell-13",
      };
      for (const [name, path] of Object.entries(paths)) {
        assert.equal((await page.goto(path))?.status(), name === "missing" ? 404 : 200, name);
        await page.getByText(/worked out|working out/).first().waitFor({ state: "detached" });
        if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}-${width}-${colorScheme}.png`, fullPage: true });
        assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, name);
        await page.evaluate(axe.source);
        /** @type {import("axe-core").AxeResults} */
        const { violations } = await page.evaluate("axe.run({ preload: false })");
        assert.deepEqual(violations.map(({ id, nodes }) => `${name}: ${id}: ${nodes[0].html}`), []);
      }
      const ground = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
      assert.equal(Number(ground.match(/\d+/)?.[0]) < 128, colorScheme === "dark");
    });
  }
}

test("the keyboard alone leads from the front page to a failed stage's log", async () => {
  const page = await open("/");
  await tabTo(page, "search: version");
  await page.keyboard.press("Enter");
  await page.waitForURL(/changes/);
  await tabTo(page, "migrate");
  await page.keyboard.press("Enter");
  assert.match(await page.locator("#log").innerText(), /lock timeout on table documents/);
});

test("a filter lives in the URL, and needs no script", async () => {
  const page = await open("/", { javaScriptEnabled: false });
  await page.getByLabel("App").fill("bill");
  await page.getByLabel("App").press("Enter");
  await page.waitForURL(/app=bill/);
  assert.deepEqual(await page.locator(".title").allInnerTexts(), ["billing: version → 2.8.0"]);
  await page.getByRole("link", { name: "2.8.0", exact: true }).first().click();
  await page.waitForURL(/cells/);
  assert.deepEqual(await page.locator("tbody th").allInnerTexts(), ["cell-01", "cell-02"]);
});

test("a refresh keeps the scroll position, the focus, an open fold and a selection", async () => {
  const id = changeOf("billing");
  const page = await open(`/changes/${id}`, { viewport: { width: 1280, height: 500 } });
  await page.locator("#files summary").click();
  await page.locator("#files .added").first().selectText();
  await page.locator("#files summary").focus();
  const place = () =>
    page.evaluate(() => ({
      top: Math.round(document.querySelector("#diff")?.getBoundingClientRect().top ?? 0),
      focus: document.activeElement?.tagName,
      open: document.querySelector("details")?.open,
      selected: getSelection()?.toString(),
    }));
  const before = await place();
  assert.ok(before.open && before.selected && (await page.evaluate(() => scrollY)) > 0);
  ringctl("pause", id, "-m", "for a closer look");
  await page.locator("#events").getByText("for a closer look").waitFor({ state: "attached" });
  assert.deepEqual(await place(), before);
});

test("a refresh keeps what is half typed, and shows users' text as text", async () => {
  const page = await open("/");
  await page.getByLabel("Author").fill("half typ");
  const reason = `<img src=x onerror=alert(1)><b>"bold"</b> &amp;`;
  ringctl("freeze", "--ring", "global", "--reason", reason);
  await page.locator("#holds").getByText(reason).waitFor();
  assert.equal(await page.locator("#holds :is(img, b)").count(), 0);
  assert.equal(await page.locator(":focus").inputValue(), "half typ");
});

test("a page says when the server does not answer, and recovers", async () => {
  const page = await open("/");
  await page.context().setOffline(true);
  await page.getByText("ringctl does not answer").waitFor();
  await page.context().setOffline(false);
  await page.getByText("ringctl does not answer").waitFor({ state: "detached" });
});
