// MCP messages, written out by hand.
export const MODERN_VERSION = "2026-07-28";

export const MODERN_META = {
  "io.modelcontextprotocol/protocolVersion": MODERN_VERSION,
  "io.modelcontextprotocol/clientCapabilities": {},
};

export const request = (method, params, id = 1) => ({ jsonrpc: "2.0", id, method, params });
export const notification = (method, params) => ({ jsonrpc: "2.0", method, params });
export const execute = (args, id) => request("tools/call", { name: "code_execute", arguments: args }, id);
export const initialize = (protocolVersion = "2025-11-25", capabilities = {}) =>
  request("initialize", { protocolVersion, capabilities, clientInfo: { name: "test", version: "1" } });

/** Messages as stdio carries them, and back. */
export const linesOf = (messages) => messages.map((message) => JSON.stringify(message)).join("\n");
export const messagesIn = (lines) =>
  lines
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

export const outcomeOf = (result) => JSON.parse(result.content[0].text);

/** The options of a `fetch` that posts `body`, which is sent as it is if it is text or bytes. */
export const posting = (body, headers) => ({
  method: "POST",
  headers: { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers },
  body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
});
