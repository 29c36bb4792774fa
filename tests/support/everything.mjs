// The reference MCP server, over HTTP.
import { inCheckout, scratchFile } from "./paths.mjs";
import { startNode } from "./processes.mjs";

export const EVERYTHING = inCheckout("node_modules/@modelcontextprotocol/server-everything/dist/index.js");

/** The server takes no address and would listen on all, so it is held to loopback and made to say its port. */
const ON_LOOPBACK = `
  const { Server } = require("node:net");
  const { listen } = Server.prototype;
  Server.prototype.listen = function () {
    return listen.call(this, 0, "127.0.0.1", () => console.log("Bound to " + this.address().port));
  };`;

/** Gives the URL of a server that stops with the test `t`. `mode` is `streamableHttp` or `sse`. */
export async function startEverything(t, mode = "streamableHttp") {
  const server = startNode(["--require", scratchFile("loopback.cjs", ON_LOOPBACK), EVERYTHING, mode]);
  t.after(() => server.stop("SIGKILL"));
  const [, port] = await server.stdout.until(/Bound to (\d+)\n/);
  return `http://127.0.0.1:${port}/${mode === "sse" ? "sse" : "mcp"}`;
}
