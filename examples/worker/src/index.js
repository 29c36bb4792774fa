import { createBelljar } from "belljar";
import { tools } from "./tools.js";

// One jar for the isolate, so that all its requests share one budget of memory.
let jar;

export default {
  async fetch(request, env, ctx) {
    jar ??= createBelljar({
      tools,
      requireAuth: true,
      token: env.BELLJAR_TOKEN,
      compiler: env.COMPILER,
      loader: env.LOADER,
    });
    // Without `ctx`, a run whose client has gone would be dropped halfway.
    return (await jar).fetch(request, ctx);
  },
};
