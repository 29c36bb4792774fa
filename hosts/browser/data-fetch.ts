/**
 * A `fetch` for base64 `data:` URLs alone. The compiler fetches a small module from one as it loads, which the
 * real `fetch` refuses unless the CSP has `connect-src data:`.
 */
export async function fetchData(url: RequestInfo | URL): Promise<Response> {
  const [, type, base64] = /^data:([^;,]+);base64,(.*)$/.exec(String(url)) ?? [];
  if (type === undefined || base64 === undefined) throw new TypeError("The compiler has no network");
  const bytes = Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
  return new Response(bytes, { headers: { "content-type": type } });
}
