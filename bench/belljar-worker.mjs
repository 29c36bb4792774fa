// A Worker that runs each request's body with belljar.
import { createBelljar } from "belljar";
import { readOnlyTools } from "./workloads.mjs";

let jar;

export default {
  async fetch(request) {
    jar ??= await createBelljar({ tools: readOnlyTools });
    const { result, error } = await jar.execute({ code: await request.text() });
    return Response.json(error ?? result);
  },
};
