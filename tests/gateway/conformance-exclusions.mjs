// The official client scenarios that don't apply to belljar, and why.
const NO_PERSON = "an optional extension, for logins without a person";

export const EXCLUDED = {
  "elicitation-sep1034-client-defaults": "belljar declares no elicitation to upstreams",
  "json-schema-2020-12-preservation": "it wants a schema sent back as JSON, and programs see declarations",
  "auth/client-credentials-jwt": NO_PERSON,
  "auth/client-credentials-basic": NO_PERSON,
  "auth/enterprise-managed-authorization": NO_PERSON,
  "auth/wif-jwt-bearer": NO_PERSON,
  "auth/dpop": "an optional extension: belljar sends bearer tokens",
  "auth/dpop-nonce": "an optional extension: belljar sends bearer tokens",
};
