// The package's entry on Node.
import { openJar } from "../shared/open.js";
import type { NodeJar, Options } from "../shared/types.js";
import { auditFile } from "./audit-file.js";
import { keepFramesSmall } from "./frames.js";
import { nodePlatform } from "./local.js";
import { mirrorFolder } from "./mirror.js";
import { coreFunctions, javascript, loadCore } from "./modules.js";
import { installedTracer } from "./open-telemetry.js";
import { type NodeStore, postgresStore } from "./postgres/store.js";
import { checkState, isPostgresUrl } from "./postgres/url.js";
import { sqliteStore } from "./store.js";
import { spawner, startEarlyWorker, stopEarlyWorker, warmUpEarlyWorker } from "./workers.js";

export { tool } from "../shared/schemas.js";
export type * from "../shared/types.js";

const MIRROR_POLL_MS = 1_000;

export async function createBelljar({ state, ...options }: Options = {}): Promise<NodeJar> {
  checkState(state);
  if (options.isolation === "inline") keepFramesSmall();
  else startEarlyWorker();
  try {
    const jar = await open(state, options);
    return {
      ...jar,
      async reload({ state: wanted, audit, openTelemetry: _, ...next }) {
        const { needsRestart } = await jar.reload(next);
        const own = [wanted !== state && "state", audit !== options.audit && "audit"].filter((key) => key !== false);
        return { needsRestart: [...own, ...needsRestart] };
      },
      close: (how) => jar.close(how).finally(stopEarlyWorker),
    };
  } catch (error) {
    stopEarlyWorker();
    throw error;
  }
}

async function openStore(state: string | undefined): Promise<NodeStore> {
  if (state === undefined || !isPostgresUrl(state)) return sqliteStore(state);
  return postgresStore(state, (await coreFunctions()).postgresMigrations());
}

async function expireInDump(jar: NodeJar): Promise<void> {
  const ended = (await jar.expireWaiting()).join(", ") || "none";
  console.error(`belljar: the database was loaded from a dump. Runs that were waiting, and can't go on now: ${ended}`);
}

async function open(state: string | undefined, { audit, ...options }: Options): Promise<NodeJar> {
  // Most programs need it. If it fails, the first of them tries again.
  const [loading, guest] = [loadCore(), javascript(false).catch(() => undefined)];
  const core = await loading;
  warmUpEarlyWorker(core, await guest);
  const auditLog = audit === undefined ? undefined : await auditFile(audit);
  const folder: unknown = Object(options.workspace).mirror;
  const mirror = typeof folder === "string" && folder !== "" ? mirrorFolder(folder) : undefined;
  const store = await openStore(state);
  const platform = { ...nodePlatform, core, javascript, mirror, spawn: spawner(core), store, auditLog };
  const jar = await openJar({ ...platform, tracer: installedTracer }, options).catch(async (error: unknown) => {
    await store.close();
    throw error;
  });
  const giveUp = (error: unknown) => jar.close().then(() => Promise.reject(error));
  await store.adoptIfCopy?.(() => expireInDump(jar)).catch(giveUp);
  if (mirror) {
    // The mirror keeps up with what other processes land.
    await jar.workspace.sync().catch(giveUp);
    const timer = setInterval(() => jar.workspace.sync().catch(() => clearInterval(timer)), MIRROR_POLL_MS).unref();
  }
  return jar;
}
