// Runs the pages' compiler Worker. It starts much sooner than AssemblyScript's npm packages, which need not be installed.
import { parentPort } from "node:worker_threads";

Object.assign(globalThis, {
  postMessage: parentPort?.postMessage.bind(parentPort),
  addEventListener: parentPort?.addEventListener.bind(parentPort),
});
await import(new URL("./browser-compiler-worker.js", import.meta.url).href);
