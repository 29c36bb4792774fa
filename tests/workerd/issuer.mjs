// A stand-in for an identity provider: it serves its keys, and signs tokens.
import { once } from "node:events";
import { createServer } from "node:http";
import { exportJWK, generateKeyPair, SignJWT } from "jose";

export const AUDIENCE = "https://belljar.example/mcp";

export async function startIssuer() {
  const pairs = { ES256: await generateKeyPair("ES256"), RS256: await generateKeyPair("RS256") };
  const keys = await Promise.all(
    Object.entries(pairs).map(async ([alg, pair]) => ({ ...(await exportJWK(pair.publicKey)), alg, kid: alg })),
  );
  const server = createServer((_, response) =>
    response.setHeader("content-type", "application/json").end(JSON.stringify({ keys })),
  );
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const claims = (changes) => ({
    iss: url,
    aud: AUDIENCE,
    sub: "alice",
    scope: "other code:run",
    exp: Math.floor(Date.now() / 1000) + 3600,
    ...changes,
  });
  return {
    url,
    keys,
    claims,
    variables: {
      BELLJAR_JWT_ISSUER: url,
      BELLJAR_JWT_AUDIENCE: AUDIENCE,
      BELLJAR_JWKS_URL: `${url}/jwks`,
      BELLJAR_JWT_SCOPES: "code:run",
    },
    sign: (changes, { alg = "ES256", kid = alg, key = pairs[alg].privateKey } = {}) =>
      new SignJWT(claims(changes)).setProtectedHeader({ alg, kid }).sign(key),
  };
}
