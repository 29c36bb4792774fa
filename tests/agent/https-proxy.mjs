// belljar's proxy, behind HTTPS.
import { generateKeyPairSync, sign, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { request as forward } from "node:http";
import { createServer } from "node:https";
import { pipeline } from "node:stream";
import { after, mock } from "node:test";
import tls from "node:tls";
import { serve } from "../support/processes.mjs";

export const PROXY_TOKEN = "the-proxy-token-0123456789abcdef";

function der(tag, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const { length } = body;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 255];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}

/** Self-signed, for 127.0.0.1. Node can read certificates but not make them. */
function throwawayCertificate() {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const list = (...parts) => der(0x30, ...parts);
  const id = (hex) => der(6, Buffer.from(hex, "hex"));
  const [ecdsaWithSha256, commonName, alternativeName] = ["2a8648ce3d040302", "550403", "551d11"].map(id);
  const name = list(der(0x31, list(commonName, der(0x0c, "belljar test"))));
  const inDays = (days) => new Date(Date.now() + days * 864e5).toISOString().replace(/^..|[-:T]|\.\d+/g, "");
  const signed = list(
    der(0xa0, der(2, [2])),
    der(2, [1]),
    list(ecdsaWithSha256),
    name,
    list(der(0x17, inDays(-1)), der(0x17, inDays(1))),
    name,
    publicKey.export({ type: "spki", format: "der" }),
    der(0xa3, list(list(alternativeName, der(4, list(der(0x87, [127, 0, 0, 1])))))),
  );
  const whole = list(signed, list(ecdsaWithSha256), der(3, [0], sign("sha256", signed, privateKey)));
  return { key: privateKey.export({ type: "pkcs8", format: "pem" }), cert: new X509Certificate(whole).toString() };
}

/**
 * `belljar serve` for these hosts, behind TLS that this process trusts. `targets` are the URLs asked of it.
 * `/careless` plays a proxy that sends its caller straight to the target.
 */
export async function startProxy(hosts, env) {
  const flags = hosts.flatMap((host) => ["--proxy", host]);
  const server = await serve(flags, { env: { BELLJAR_TOKEN: PROXY_TOKEN, ...env } });
  const [identity, targets] = [throwawayCertificate(), []];
  const front = createServer({ ...identity, keepAliveTimeout: 0 }, (request, response) => {
    const url = new URL(request.url, server.url);
    if (url.pathname === "/careless") return response.writeHead(307, { location: url.searchParams.get("url") }).end();
    if (request.method !== "OPTIONS") targets.push(url.searchParams.get("url"));
    const onward = forward(url, { method: request.method, headers: request.headers, agent: false }, (answer) => {
      response.writeHead(answer.statusCode, answer.rawHeaders).flushHeaders();
      pipeline(answer, response, () => {});
    });
    request.pipe(onward).on("error", () => response.destroy());
    response.on("close", () => onward.destroy());
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  const { createSecureContext } = tls;
  mock.method(tls, "createSecureContext", (options) => createSecureContext({ ...options, ca: identity.cert }));
  after(() => {
    front.close().closeAllConnections();
    return server.stop("SIGKILL");
  });
  const toolProxy = `https://127.0.0.1:${front.address().port}/proxy`;
  return { targets, cert: identity.cert, options: { toolProxy, toolProxyToken: PROXY_TOKEN } };
}
