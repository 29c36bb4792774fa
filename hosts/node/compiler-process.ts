// Passes messages between the parent and the compiler's thread. This thread stays free, to end when the parent does.
import { startThread } from "./threads.js";

const send = (message: unknown) => process.send?.(message, () => {});
const compiler = startThread("compiler").on("message", send).on("error", send);
process.on("message", (source) => compiler.postMessage(source));
process.on("disconnect", () => process.exit());
if (!process.connected) process.exit();

// These reach a whole process group, and the parent may want to finish its runs first.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
