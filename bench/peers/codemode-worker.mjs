// A Worker that runs each request's body with @cloudflare/codemode's plain executor, which keeps no log.
import { DynamicWorkerExecutor } from "@cloudflare/codemode";
import { tools } from "../workloads.mjs";

let executor;

export default {
  async fetch(request, env) {
    executor ??= new DynamicWorkerExecutor({ loader: env.LOADER, timeout: 10_000 });
    const code = `async () => {${await request.text()}\n}`;
    const { result, error } = await executor.execute(code, [{ name: "codemode", fns: tools }]);
    return Response.json(error ?? result);
  },
};
