// MCP over HTTP.
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { withAccessSettings } from "../shared/settings.js";
import { messageOf } from "../shared/tools.js";
import { announce } from "./catalog.js";
import { configure } from "./configure.js";
import { type Command, UsageError, wholeNumber } from "./flags.js";
import { stopSignal } from "./signals.js";

export const serve: Command = {
  summary: "Serve MCP over HTTP at /mcp.",
  flags: ["port", "host"],
  async start(flags) {
    const port = wholeNumber("port", flags.port ?? "8787", 65_535);
    const host = flags.host?.replace(/^\[(.*)\]$/, "$1") || "127.0.0.1";
    const { address } = await lookup(host).catch(() => {
      throw new UsageError(`--host: ${host} is not an address of this machine`);
    });
    const name = isIPv6(host) ? `[${host}]` : host;
    const isLoopback = address === "::1" || address.startsWith("127.");
    const jar = await configure(flags, ({ requireAuth, allowedHosts, ...options }) => ({
      ...withAccessSettings(options, process.env),
      requireAuth: requireAuth || !isLoopback,
      allowedHosts: isLoopback ? ["localhost", "127.0.0.1", "[::1]", name].concat(allowedHosts ?? []) : allowedHosts,
    }));

    // Users' tools share this process, and must find the `Request` and `Response` that they expect.
    const server = createServer(getRequestListener((request) => jar.fetch(request), { overrideGlobalObjects: false }));
    await once(server.listen(port, address), "listening").catch((error: unknown) => {
      throw new Error(`Could not listen on ${name}:${port}; choose another with --port or --host. ${messageOf(error)}`);
    });
    process.stdout.write(`belljar is listening on http://${name}:${(server.address() as AddressInfo).port}/mcp\n`);
    announce(jar);

    await stopSignal();
    server.close();
    await jar.close();
    return 0;
  },
};
