// An upstream that keeps every write it is sent, and the ways in which a model and a person reach a server before it.
import { listed, mockServer, text } from "../gateway/mcp-mock.mjs";
import { caller, jsonOf } from "../workerd/client.mjs";
import { outcomeOf, request } from "./rpc.mjs";

export const TOKENS = { BELLJAR_TOKEN: "the-models", BELLJAR_APPROVER_TOKEN: "the-persons" };

/** `refund` needs approval and `restock` does not. Neither answers for an order that is in `stuck`. */
export async function refundShop(t) {
  const [writes, stuck] = [[], new Set()];
  const write = (args) => {
    writes.push(args);
    return stuck.has(args.order) ? new Promise(() => {}) : text("refunded");
  };
  const reads = { stock: () => text('{"left":12}'), text: ({ piece, times }) => text(piece.repeat(times)) };
  const list = () => ({
    tools: [
      ...Object.keys(reads).map((name) => listed(name, { annotations: { readOnlyHint: true } })),
      ...["refund", "restock"].map((name) => listed(name)),
    ],
  });
  const { url } = await mockServer(t, { ...reads, refund: write, restock: write }, { list });
  return {
    config: { mcpServers: { shop: { url } }, ask: ["shop.refund"], allow: ["shop.restock"] },
    stuck,
    writesFor: (order) => writes.filter((args) => args.order === order),
  };
}

export function model(url, token = TOKENS.BELLJAR_TOKEN) {
  const client = caller(url, token);
  const resuming = (runId) => request("tools/call", { name: "code_resume", arguments: { runId } });
  return { ...client, resume: async (runId) => outcomeOf((await jsonOf(client.post("/mcp", resuming(runId)))).result) };
}

export function person(url, token = TOKENS.BELLJAR_APPROVER_TOKEN) {
  const { send, post } = caller(url, token);
  return {
    get: (path) => send("GET", `/runs/${path}`),
    list: async () => (await jsonOf(send("GET", "/runs"))).runs,
    answer: ({ runId, pauseId }, decision = true) => post(`/runs/${runId}/approval`, { pauseId, decision }),
  };
}
