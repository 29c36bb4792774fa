// What a first visit downloads, and the handover from starter.wasm to core.wasm.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { serveFiles } from "../hosts/pages.mjs";
import { inCheckout } from "../support/paths.mjs";
import { button, choose, go, visit } from "./page.mjs";

/** What a release saves on the starter, by optimising that the tests' usual build has no time for. */
const SAVED_BYTES = 47_000;
const MOST_BYTES = 1_500_000 + (process.env.BELLJAR_IS_RELEASE ? 0 : SAVED_BYTES);
const [folder, base] = [inCheckout("dist/www"), "/some/path/"];

/** A first visit, up to the first example's result. */
async function firstVisit(t) {
  const site = await serveFiles({ folder, base });
  t.after(site.close);
  const page = await visit(t, site.origin + base, { stored: {} });
  await page.getByText(/Compared \d+ cities/).waitFor();
  // Chromium sometimes asks for this by itself, outside the site.
  const paths = () => [...new Set(site.requested)].filter((path) => path !== "/favicon.ico");
  const files = () => paths().map((path) => path.slice(base.length) || "index.html");
  return { page, files, forget: () => site.requested.splice(0) };
}

test("the first example runs after at most 1.5 MB of gzipped download", async (t) => {
  const { page, files } = await firstVisit(t);
  await page.waitForLoadState("networkidle");
  const sizes = files().map((name) => [name, gzipSync(readFileSync(join(folder, name))).length]);
  const total = sizes.reduce((sum, [, bytes]) => sum + bytes, 0);
  const account = `${total} bytes: ${sizes.map((size) => size.join(" ")).join(", ")}`;
  t.diagnostic(account);
  assert.ok(total <= MOST_BYTES, account);
});

test("a run that the starter paused goes on in the full core, and the other way round", async (t) => {
  const { page, files, forget } = await firstVisit(t);
  const status = (text) => page.getByRole("region", { name: "Outcome" }).getByRole("status").getByText(text).waitFor();
  const pause = async () => {
    await button(page, "Run").click();
    await button(page, "Approve all").waitFor();
  };
  const approve = async () => {
    await button(page, "Approve all").click();
    await status(/succeeded/i);
  };
  await choose(page, "Example", "Ask before writing");
  await pause();
  await approve();
  await pause();
  assert.ok(!files().includes("core.wasm"));

  await go(page, "Tools");
  await page.waitForFunction(() =>
    performance.getEntriesByType("resource").some(({ name }) => /core\.wasm/.test(name)),
  );
  await go(page, "Run");
  await approve();

  await pause();
  forget();
  await page.reload();
  await approve();
  assert.ok(files().includes("starter.wasm") && !files().includes("core.wasm"));
});
