// Globals that models reach for and that the sandbox lacks on purpose. Each says what to use instead.
import { defineGlobal } from "./natives.js";

const USE_TOOLS = "Call a tool instead: await codemode.server.tool(args). codemode.listTools() gives their names.";

const WITHHELD = {
  fetch: `there is no network. ${USE_TOOLS}`,
  XMLHttpRequest: `there is no network. ${USE_TOOLS}`,
  WebSocket: `there is no network. ${USE_TOOLS}`,
  require: `there are no modules. ${USE_TOOLS}`,
  process: "there is no environment. Read `input`, print with console.log, and return the result.",
  Buffer: "use Uint8Array, TextEncoder, TextDecoder, atob and btoa.",
};

for (const [name, advice] of Object.entries(WITHHELD)) {
  const refuse = () => {
    throw new ReferenceError(`${name} is not available in the sandbox: ${advice}`);
  };
  // Only using one throws, so that `typeof fetch` and a program's own `var process` still work.
  defineGlobal(name, new Proxy(Object, { apply: refuse, construct: refuse, get: refuse }));
}
