import { sandboxLoop } from "../shared/sandbox-worker.js";

const handle = sandboxLoop((message) => postMessage(message));
addEventListener("message", (event) => handle(event.data));
