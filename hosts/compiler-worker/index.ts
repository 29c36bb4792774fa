// The Worker that `wrangler.compiler.toml` deploys. Only a service binding reaches it.
// POST a source: 200 with the module, 422 with the compiler's log, 500 for a crash.

export default {
  async fetch(request: Request): Promise<Response> {
    if (request.method !== "POST") return new Response(null, { status: 405, headers: { allow: "POST" } });
    const source = await request.text();
    // Loaded here, so that it does not count against the second that a Worker has to start.
    const { compile } = await import("./compile.js");
    try {
      const result = compile(source);
      if ("error" in result) return new Response(result.error, { status: 422 });
      return new Response(result.module.slice(), { headers: { "content-type": "application/wasm" } });
    } catch (crash) {
      return new Response(`compiler crashed: ${crash}`, { status: 500 });
    }
  },
};
