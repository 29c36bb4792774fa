// The official clients of both eras, each able to show a form.
import { Client as ModernClient, StreamableHTTPClientTransport as ModernHttp } from "@modelcontextprotocol/client";
import { Client as LegacyClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as LegacyHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { TOKENS } from "../support/refund-shop.mjs";
import { outcomeOf } from "../support/rpc.mjs";

const INFO = { name: "test", version: "1" };
const ELICITING = { capabilities: { elicitation: { form: {} } } };

export const ERAS = {
  legacy: {
    create: () => new LegacyClient(INFO, ELICITING),
    call: (client, params, options) => client.callTool(params, undefined, options),
    Http: LegacyHttp,
    elicitation: ElicitRequestSchema,
  },
  modern: {
    create: () => new ModernClient(INFO, { ...ELICITING, versionNegotiation: { mode: "auto" } }),
    call: (client, params, options) => client.callTool(params, options),
    Http: ModernHttp,
    elicitation: "elicitation/create",
  },
};

export async function connect(t, url, { create, call, Http, elicitation }, onForm) {
  const client = create();
  client.setRequestHandler(elicitation, ({ params }) => onForm(params));
  t.after(() => client.close());
  const requestInit = { headers: { authorization: `Bearer ${TOKENS.BELLJAR_TOKEN}` } };
  await client.connect(new Http(new URL("/mcp", url), { requestInit }));
  const run = async (args, options) =>
    outcomeOf(await call(client, { name: "code_execute", arguments: args }, options));
  return { run, close: () => client.close() };
}
