// Chromium, and a static server for its pages.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { chromium } from "playwright-core";
import { chromiumFlags } from "../../scripts/lib/chromium.mjs";
import { inCheckout } from "../support/paths.mjs";
import { V8_FLAGS } from "../support/v8-flags.cjs";

export const STRICT_CSP = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'";

const TYPES = {
  ".html": "text/html",
  ".css": "text/css",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".wasm": "application/wasm",
};

const DISABLED_FEATURES = [
  // The address bar's pop-ups are pages, loaded for each window. They cost more than most tests do.
  ...["WebUIOmniboxPopup", "WebUIOmniboxAimPopup"],
  // This list replaces Playwright's, of which these keep its control steady and the browser off the network.
  ...["AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "PaintHolding", "HttpsUpgrades"],
  ...[
    "AimEnabled",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PreconnectToSearch",
  ],
];

export function launchChromium(flags = []) {
  if (!process.env.CHROMIUM) throw new Error("Set CHROMIUM to the browser's path, as `npm test` does.");
  const args = [...chromiumFlags, `--disable-features=${DISABLED_FEATURES}`, `--js-flags=${V8_FLAGS}`, ...flags];
  return chromium.launch({ executablePath: process.env.CHROMIUM, args });
}

/** Serves `folder` under `base`, and an empty page at /blank. The paths in `missing` are 404 while they are there. */
export async function serveFiles({ folder = inCheckout(""), base = "/", headers = {}, types = TYPES } = {}) {
  const requested = [];
  const missing = new Set();
  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url, "http://localhost");
    const send = (type, body) => response.writeHead(200, { "content-type": type, ...headers }).end(body);
    requested.push(pathname);
    if (pathname === "/blank") return send("text/html", "<!doctype html><title>blank</title>");
    const file = join(folder, pathname.slice(base.length), pathname.endsWith("/") ? "index.html" : "");
    const body = pathname.startsWith(base) && !missing.has(pathname) && (await readFile(file).catch(() => {}));
    if (body) send(types[extname(file)] ?? "application/octet-stream", body);
    else response.writeHead(404).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    origin: `http://127.0.0.1:${server.address().port}`,
    requested,
    missing,
    close: () => server.close().closeAllConnections(),
  };
}
