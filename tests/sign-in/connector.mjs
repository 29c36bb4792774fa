// An app that signs in to a server: with an official client and a browser, or by hand.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { listen } from "../gateway/mcp-mock.mjs";
import { outcomeOf } from "../support/rpc.mjs";
import { eventually, jsonOf } from "../workerd/client.mjs";

/** `sdk` is one of `CLIENTS`. Discovery and registration are done, and `authorizationUrl` is where the person must go. */
export async function beginSignIn(t, sdk, url, name = "Test app") {
  const home = await listen(t, (_, response) => response.end("Back in the app"));
  const held = {};
  const slot = (get, save) => ({
    [get]: () => held[get],
    [save]: (value) => void Object.assign(held, { [get]: value }),
  });
  const redirectUrl = `${home}/callback`;
  const authProvider = {
    redirectUrl,
    clientMetadata: {
      client_name: name,
      redirect_uris: [redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
    },
    state: () => "the-state",
    ...slot("clientInformation", "saveClientInformation"),
    ...slot("tokens", "saveTokens"),
    ...slot("codeVerifier", "saveCodeVerifier"),
    ...slot("discoveryState", "saveDiscoveryState"),
    ...slot("authorizationUrl", "redirectToAuthorization"),
  };
  const transport = () => new sdk.Http(new URL("/mcp", url), { authProvider });
  const first = transport();
  await assert.rejects(sdk.create({}).connect(first), /Unauthorized/i);
  return {
    held,
    authorizationUrl: held.authorizationUrl.href,

    /** The query with which the browser comes back. */
    async returned(page) {
      // `waitForURL` would fail when a second click replaces the first one's navigation.
      await eventually("the redirect", () => page.url().startsWith(`${redirectUrl}?`));
      return new URL(page.url()).searchParams;
    },

    /** Gives a function that runs a program. The client would accept any form. */
    async finish(query) {
      await (sdk.era ? first.finishAuth(query) : first.finishAuth(query.get("code")));
      const client = sdk.create({ elicitation: { form: {} } });
      client.setRequestHandler(sdk.method, () => ({ action: "accept", content: {} }));
      await client.connect(transport());
      t.after(() => client.close());
      return async (code) => outcomeOf(await sdk.call(client, { name: "code_execute", arguments: { code } }));
    },
  };
}

export const REDIRECT_URI = "https://app.example/callback";
const VERIFIER = "v".repeat(43);

/** Each step as a request of its own. No redirect is followed. */
export function byHand(origin, send = fetch) {
  const post = (url, body, headers) =>
    send(new URL(url, origin).href, { method: "POST", headers, body, redirect: "manual" });
  const postForm = (url, fields, headers) =>
    post(url, String(new URLSearchParams(fields)), { "content-type": "application/x-www-form-urlencoded", ...headers });
  const steps = {
    register: (metadata, headers) =>
      post(
        "/oauth/register",
        JSON.stringify({ redirect_uris: [REDIRECT_URI], token_endpoint_auth_method: "none", ...metadata }),
        { "content-type": "application/json", ...headers },
      ),
    newClient: async (metadata) => (await jsonOf(steps.register(metadata), 201)).client_id,
    authorizationUrl: (client_id, changes) =>
      `${origin}/authorize?${new URLSearchParams({
        client_id,
        response_type: "code",
        redirect_uri: REDIRECT_URI,
        code_challenge: createHash("sha256").update(VERIFIER).digest("base64url"),
        code_challenge_method: "S256",
        resource: `${origin}/mcp`,
        ...changes,
      })}`,
    allow: (url, fields, headers) => postForm(url, { decision: "allow", ...fields }, headers),
    exchange(client_id, allowed, code_verifier = VERIFIER) {
      assert.equal(allowed.status, 303);
      const code = new URL(allowed.headers.get("location")).searchParams.get("code");
      return postForm("/oauth/token", { grant_type: "authorization_code", client_id, code, code_verifier });
    },
    refresh: (client_id, { refresh_token }) =>
      postForm("/oauth/token", { grant_type: "refresh_token", client_id, refresh_token }),
    signIn: async (id, secret) => jsonOf(steps.exchange(id, await steps.allow(steps.authorizationUrl(id), { secret }))),
  };
  return steps;
}
