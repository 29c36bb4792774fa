// The server, with a store that reports each moment of a merge. /operator calls the library's `workspace` on that store.
import { createBelljar } from "../../dist/workerd.js";
import server from "../../dist/workerd-server.js";
import { refereedStore } from "../support/refereed-store.mjs";
import { stepOf } from "./merge-steps.mjs";

export const BelljarStore = refereedStore(stepOf);

let operator;

export default {
  async fetch(request, env, context) {
    if (new URL(request.url).pathname !== "/operator") return server.fetch(request, env, context);
    operator ??= await createBelljar({ workspace: true, store: env.STORE });
    const [method, ...args] = await request.json();
    return Response.json(await operator.workspace[method](...args));
  },
};
