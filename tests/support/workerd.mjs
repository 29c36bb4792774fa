// Starts and stops the Workers on workerd. Local workerd has no CPU limit, so a watchdog stands outside it.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { WORKERD_FLAGS } from "../../scripts/lib/wrangler.mjs";
import { inCheckout, scratchFile, scratchFolder } from "./paths.mjs";
import { startNode } from "./processes.mjs";

const LIFETIME_MS = 120_000;
const STOP_MS = 5_000;
const SCRATCH = scratchFolder();
const NO_VARIABLES = scratchFile("empty.env", "");

// wrangler's proxy reuses its connections to the Worker. When it picks one that workerd is closing after five idle
// seconds, the Worker never sees the request, and the proxy asks the client to send it again.
const fetchOnce = globalThis.fetch;
globalThis.fetch = async (url, init) => {
  const response = await fetchOnce(url, init);
  const isFromProxy = response.status === 503 && (await response.clone().text()).startsWith("Your worker restarted");
  return isFromProxy ? globalThis.fetch(url, init) : response;
};

const newFolder = () => mkdtempSync(join(SCRATCH, "wrangler-"));

/** Keeps wrangler off the network, and away from the developer's account and logs. */
export const offline = () => ({
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  // The banner looks for a newer wrangler.
  WRANGLER_HIDE_BANNER: "true",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  CLOUDFLARE_API_TOKEN: undefined,
  CLOUDFLARE_ENV: undefined,
  XDG_CONFIG_HOME: newFolder(),
  WRANGLER_LOG_PATH: newFolder(),
  // Workers of the same name, in tests that run side by side, must not find each other.
  WRANGLER_REGISTRY_PATH: newFolder(),
  FORCE_COLOR: "0",
});

/** The server without its compiler, which starts sooner. */
export const SERVER_ALONE = ["wrangler.toml"];

const SERVER = [...SERVER_ALONE, "wrangler.compiler.toml"];

/** Runs the Workers of `configs` on Miniflare. `state` is the folder that Durable Objects persist in. */
export function startWorkerd(variables = {}, { loader = false, state = newFolder(), configs = SERVER } = {}) {
  const settings = JSON.stringify({ configs, env: loader && "loader", variables, state });
  return start(["--require", WORKERD_FLAGS, inCheckout("tests/support/miniflare-process.mjs"), settings]);
}

/** For what is about wrangler. It runs `dev:edge`, or with `configs` a plain `wrangler dev`. */
export function startWrangler(variables = {}, { loader = false, configs, env } = {}) {
  const flags = [
    ...["--ip", "127.0.0.1", "--port", "0", "--inspector-port", "0", "--persist-to", newFolder()],
    // Naming a file keeps the developer's .dev.vars out.
    ...["--env-file", NO_VARIABLES],
    ...(loader ? ["--env", "loader"] : []),
    ...(configs ?? []).flatMap((config) => ["--config", config]),
    ...Object.entries(variables).flatMap(([name, value]) => ["--var", `${name}:${value}`]),
  ];
  const settings = JSON.stringify({ flags, isPlain: configs !== undefined });
  return start([inCheckout("tests/support/wrangler-process.mjs"), settings], { ...offline(), ...env });
}

async function start(args, env) {
  // In a process group of its own, so that workerd can be ended along with it.
  const { child, stdout, stderr, ended } = startNode(args, { env, detached: true, timeout: undefined });
  const kill = () => {
    try {
      process.kill(-child.pid, "SIGKILL");
    } catch {
      child.kill("SIGKILL");
    }
    return ended;
  };
  const killAfter = (ms) => {
    const timer = setTimeout(kill, ms);
    return ended.finally(() => clearTimeout(timer));
  };
  killAfter(LIFETIME_MS);
  const [, url] = await stdout.until(/Ready on (http:[\d/.:]+)\s/).catch((error) => {
    kill();
    throw new Error(`workerd did not start: ${stderr.text}`, { cause: error });
  });
  return {
    url,
    stdout,
    stderr,
    kill,
    stop() {
      child.stdin.end();
      return killAfter(STOP_MS);
    },
  };
}
