import { compilerLoop } from "../compiler/worker.js";
import { fetchData } from "./data-fetch.js";

globalThis.fetch = fetchData;
const handle = compilerLoop((message) => postMessage(message));
addEventListener("message", (event) => handle(event.data));
