// The Worker that `wrangler.toml` deploys.
import type { Belljar } from "../shared/types.js";
import { createBelljar } from "./index.js";

interface Env {
  BELLJAR_TOKEN?: string;
}

let jar: Belljar | undefined;

export default {
  async fetch(request: Request, env: Env): Promise<Response> {
    jar ??= await createBelljar({ token: env.BELLJAR_TOKEN, requireAuth: true });
    return jar.fetch(request);
  },
};
