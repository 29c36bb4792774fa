// A Cloudflare Worker that runs the case in each request's body, with the library as a user imports it.
import { createBelljar } from "belljar";
import { caseRunner } from "./runner.mjs";

let runner;

export default {
  async fetch(request, env) {
    runner ??= caseRunner(createBelljar, { compiler: env.COMPILER, loader: env.LOADER });
    return new Response(await runner.run(await request.text()), { headers: { "x-loader": String("LOADER" in env) } });
  },
};
