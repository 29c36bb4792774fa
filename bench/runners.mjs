// Everything that is timed, each as `async () => (code) => result`. Nothing is imported before it is asked for.
import { join } from "node:path";
import { peers } from "./peers/runners.mjs";
import { readOnlyTools, SIEVE, tools } from "./workloads.mjs";

const resultOf = ({ result, error }) => error ?? result;

const belljar = (isolation) => async () => {
  const { createBelljar } = await import("belljar");
  const jar = await createBelljar({ isolation, tools: readOnlyTools });
  return async (code) => resultOf(await jar.execute({ code }));
};

async function compiledSieve() {
  const { createBelljar } = await import("belljar");
  const jar = await createBelljar();
  const { module, error } = await jar.compile(SIEVE);
  if (error) throw new Error(error);
  return async () => resultOf(await jar.execute({ code: module }));
}

/**
 * The tools live in the Worker, and each run is one request over loopback. It goes by node:http straight to the Worker,
 * because `fetch` and miniflare's router together cost more than a short run.
 */
export const onWorkerd = (entry) => async () => {
  const needed = ["../tests/support/miniflare.mjs", "miniflare", "node:http", "node:stream/consumers"];
  const [{ modulesOf, ON_LOOPBACK }, { Miniflare }, { request }, { json }] = await Promise.all(
    needed.map((name) => import(name)),
  );
  const workerd = new Miniflare({
    ...ON_LOOPBACK,
    ...(await modulesOf(join(import.meta.dirname, entry))),
    compatibilityDate: "2026-04-26",
    workerLoaders: { LOADER: {} },
    unsafeDirectSockets: [{ host: "127.0.0.1" }],
  });
  const url = await workerd.unsafeGetDirectURL();
  const post = (body) =>
    new Promise((resolve, reject) => request(url, { method: "POST" }, resolve).on("error", reject).end(body));
  return Object.assign((body) => post(body).then(json), { close: () => workerd.dispose() });
};

const peer = (name) => () => peers[name](tools);

/** `only` names a runner's workloads, if it lacks some. One that `isRemote` has no import of its own to time. */
export const runners = {
  inline: { start: belljar("inline") },
  "quickjs-emscripten": { start: peer("quickjs-emscripten") },
  "isolated-vm": { start: peer("isolated-vm"), flags: ["--no-node-snapshot"] },
  worker: { start: belljar("worker") },
  run: { start: peer("run") },
  workerd: { start: onWorkerd("belljar-worker.mjs"), isRemote: true },
  "@cloudflare/codemode": { start: onWorkerd("peers/codemode-worker.mjs"), isRemote: true },
  assemblyscript: { start: compiledSieve, only: ["compute"] },
};
