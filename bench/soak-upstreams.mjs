// The upstreams of the soak's server: the reference MCP server, and an API that now and then fails a first request.
import { once } from "node:events";
import { createServer } from "node:http";
import { EVERYTHING } from "../tests/support/everything.mjs";

const parameters = [{ name: "id", in: "path", required: true, schema: { type: "integer" } }];
const spec = { openapi: "3.1.0", paths: { "/orders/{id}": { get: { operationId: "order", parameters } } } };

/** Gives their entries for a config. The API ends with this process. */
export async function startUpstreams() {
  const refused = new Set();
  const api = createServer((request, response) => {
    const id = Number(request.url.split("/").at(-1));
    const fails = id % 7 === 0 && !refused.delete(id);
    if (fails) refused.add(id);
    response.writeHead(fails ? 502 : 200, { "content-type": "application/json" }).end(JSON.stringify({ id }));
  });
  await once(api.listen(0, "127.0.0.1").unref(), "listening");
  return {
    mcpServers: { everything: { command: process.execPath, args: [EVERYTHING] } },
    openapi: { shop: { spec, baseUrl: `http://127.0.0.1:${api.address().port}` } },
  };
}
