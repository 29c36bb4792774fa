// A user's Worker that runs one turn for each request.
import { chat } from "belljar/agent";

const tools = { stock: { annotations: { readOnlyHint: true }, execute: ({ sku }) => ({ sku, left: 12 }) } };

export default {
  async fetch(request) {
    return Response.json(await chat({ ...(await request.json()), tools }));
  },
};
