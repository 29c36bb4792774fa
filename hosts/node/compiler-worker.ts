import { parentPort } from "node:worker_threads";
import { compilerLoop } from "../compiler/worker.js";

parentPort?.on(
  "message",
  compilerLoop((message) => parentPort?.postMessage(message)),
);
