// What the commands that serve HTTP share.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf } from "../shared/tools.js";

export const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"];

export const newToken = (): string => randomBytes(24).toString("base64url");

/** `name` is the address as a URL has it. */
export async function listen(
  answer: (request: Request) => Promise<Response>,
  port: number,
  { address, name } = { address: "127.0.0.1", name: "127.0.0.1" },
): Promise<{ server: Server; origin: string }> {
  // It takes 40 ms to load, and most commands listen to nothing.
  const { getRequestListener } = await import("@hono/node-server");
  // Users' tools share this process, and must find the `Request` and `Response` that they expect.
  const server = createServer(getRequestListener(answer, { overrideGlobalObjects: false }));
  await once(server.listen(port, address), "listening").catch((error: unknown) => {
    throw new Error(`Could not listen on ${name}:${port}; choose another with --port. ${messageOf(error)}`);
  });
  return { server, origin: `http://${name}:${(server.address() as AddressInfo).port}` };
}
