// One HTTP request to an upstream. The core follows redirects itself, so that it can check each.
import type { Exchange } from "#core";

/** The runtime's own message may quote the URL, which may hold a secret. */
function unreachable(error: unknown): never {
  const code: unknown = Object(Object(error).cause).code;
  throw new Error(`the connection failed${typeof code === "string" ? ` (${code})` : ""}`);
}

export function exchange(
  method: string,
  url: string,
  headers: string,
  body?: Uint8Array,
  settings?: RequestInit,
): Exchange {
  const controller = new AbortController();
  let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  const send = async () => {
    const init = { method, headers: JSON.parse(headers), body: body as BodyInit, signal: controller.signal };
    const response = await fetch(url, { ...init, redirect: "manual", ...settings }).catch(unreachable);
    if (response.type === "opaqueredirect" || response.redirected)
      throw new Error("it redirects, and a page can't check where to");
    reader = response.body?.getReader();
    return JSON.stringify([response.status, [...response.headers]]);
  };
  const head = send();
  // The core may close an exchange that it never waited for.
  head.catch(() => {});
  return {
    head,
    read: async () => (await reader?.read().catch(unreachable))?.value,
    close: () => controller.abort(),
  };
}
