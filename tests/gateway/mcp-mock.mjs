// A legacy MCP server on loopback, written by hand so that it can misbehave.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";

export const text = (value) => ({ content: [{ type: "text", text: value }] });
export const listed = (name, more) => ({ name, inputSchema: { type: "object" }, ...more });

export function sendJson(response, status, body, headers) {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

/** Gives the origin of a server that closes with the test `t`. */
export async function listen(t, handle) {
  const server = createServer(async (request, response) => handle(request, response, await readText(request)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/**
 * Streamable HTTP at `url` and SSE at `sseUrl`. `tools` maps each name to a function that gives its result.
 * `intercept` sees each request first, and gives true if it has answered.
 */
export async function mockServer(t, tools, { list, intercept } = {}) {
  const [sessions, streams, requests] = [new Set(), new Map(), []];
  const emit = (stream, message) => stream?.write(`data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
  const methods = {
    initialize: ({ protocolVersion }) => ({
      protocolVersion,
      capabilities: { tools: { listChanged: true } },
      serverInfo: { name: "mock", version: "1" },
    }),
    "tools/list": (params) => list?.(params) ?? { tools: Object.keys(tools).map((name) => listed(name)) },
    "tools/call": (params) => tools[params.name](params.arguments),
  };
  const answer = async ({ id, method, params }) =>
    method in methods ? { id, result: await methods[method](params) } : { id, error: { code: -32601, message: "No" } };
  const origin = await listen(t, async (request, response, body) => {
    const message = body.startsWith("{") ? JSON.parse(body) : {};
    const seen = { ...message, verb: request.method, path: request.url, headers: request.headers, body };
    requests.push(seen);
    if (await intercept?.(seen, response)) return;
    const [path, channel] = request.url.split("?channel=");
    if (request.method === "GET") {
      const id = randomUUID();
      streams.set(id, response.writeHead(200, { "content-type": "text/event-stream" }));
      response.on("close", () => streams.delete(id));
      return response.write(path === "/sse" ? `event: endpoint\ndata: /messages?channel=${id}\n\n` : ": open\n\n");
    }
    if (path === "/sse") return response.writeHead(405).end();
    if (channel) {
      if (!streams.has(channel)) return response.writeHead(404).end();
      response.writeHead(202).end();
      return "id" in message && emit(streams.get(channel), await answer(message));
    }
    const session = message.method === "initialize" ? randomUUID() : request.headers["mcp-session-id"];
    if (message.method === "initialize") sessions.add(session);
    if (!sessions.has(session)) return response.writeHead(session ? 404 : 400).end();
    if (!("id" in message)) return response.writeHead(202).end();
    sendJson(response, 200, { jsonrpc: "2.0", ...(await answer(message)) }, { "mcp-session-id": session });
  });
  return {
    origin,
    url: `${origin}/mcp`,
    sseUrl: `${origin}/sse`,
    sessions,
    streams,
    requests,
    received: (method) => requests.filter((request) => request.method === method),
    announce: () => streams.forEach((stream) => void emit(stream, { method: "notifications/tools/list_changed" })),
  };
}
