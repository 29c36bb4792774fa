// Starts and stops the Worker on workerd. Local workerd has no CPU limit, so a watchdog stands outside it.
import { inCheckout, scratchFolder } from "./paths.mjs";
import { startNode } from "./processes.mjs";

const LIFETIME_MS = 120_000;
const STOP_MS = 5_000;

export async function startWorkerd(variables = {}) {
  const env = {
    WRANGLER_SEND_METRICS: "false",
    CLOUDFLARE_CF_FETCH_ENABLED: "false",
    WRANGLER_LOG_PATH: scratchFolder(),
  };
  // In a process group of its own, so that workerd can be ended along with wrangler.
  const { child, stdout, stderr, ended } = startNode(
    [inCheckout("tests/support/workerd-process.mjs"), JSON.stringify(variables)],
    { env, detached: true, timeout: undefined },
  );
  const kill = () => {
    try {
      process.kill(-child.pid, "SIGKILL");
    } catch {
      child.kill("SIGKILL");
    }
  };
  const killAfter = (ms) => {
    const timer = setTimeout(kill, ms);
    return ended.finally(() => clearTimeout(timer));
  };
  killAfter(LIFETIME_MS);
  const [, url] = await stdout.until(/ready at (\S+)\n/).catch((error) => {
    kill();
    throw new Error(`workerd did not start: ${stderr.text}`, { cause: error });
  });
  return {
    url,
    stop() {
      child.stdin.end();
      return killAfter(STOP_MS);
    },
  };
}
