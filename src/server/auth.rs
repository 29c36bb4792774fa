//! Who is calling: a bearer token or a JWT becomes an owner. With a credential configured there is no other way in.

use crate::json;
use crate::options::{JWT_ALGORITHMS, JwtOptions, Options};
use crate::ports::{JwtError, JwtVerifier};
use crate::text::sha256;
use crate::wire::http::{Headers, Location, Response};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

pub const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

impl JwtOptions {
    fn problems(&self) -> impl Iterator<Item = String> {
        let is_secure = self.jwks_url.starts_with("https://")
            || (self.jwks_url.starts_with("http://") && super::guard::is_loopback(Location::of(&self.jwks_url).host));
        let is_scope = |scope: &String| scope.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
        let are_known =
            !self.algorithms.is_empty() && self.algorithms.iter().all(|it| JWT_ALGORITHMS.contains(&it.as_str()));
        [
            (
                !self.issuer.is_empty() && !self.audience.is_empty(),
                "jwt: issuer and audience must not be empty".to_owned(),
            ),
            (is_secure, "jwt.jwksUrl: must be an https URL, or http on loopback".to_owned()),
            (are_known, format!("jwt.algorithms: choose from {}", JWT_ALGORITHMS.join(", "))),
            (
                !self.scopes.contains(&self.approver_scope),
                "jwt.approverScope: it must not be one of jwt.scopes".to_owned(),
            ),
            (self.scopes.iter().all(is_scope), "jwt.scopes: a scope has no spaces, quotes or backslashes".to_owned()),
        ]
        .into_iter()
        .filter_map(|(holds, problem)| (!holds).then_some(problem))
    }
}

pub struct Auth {
    /// Hashes are compared, so that neither the token's length nor its prefix shows in the time taken.
    token_hash: Option<String>,
    approver_hash: Option<String>,
    jwt: Option<JwtOptions>,
    is_required: bool,
}

/// Whether an owner is one of an authorization server's users, and so not the operator.
pub fn is_one_of_many(owner: &str) -> bool {
    owner.starts_with("jwt:")
}

impl Auth {
    pub fn new(options: &Options, problems: &mut Vec<String>) -> Self {
        problems.extend(options.jwt.iter().flat_map(JwtOptions::problems));
        let hash = |token: &Option<String>| {
            token.as_deref().map(str::trim).filter(|it| !it.is_empty()).map(|it| sha256(it.as_bytes()))
        };
        let (token_hash, approver_hash) = (hash(&options.token), hash(&options.approver_token));
        if token_hash.is_some() && token_hash == approver_hash {
            problems.push("approverToken: it must differ from the token that a model's client holds".to_owned());
        }
        Self {
            token_hash,
            approver_hash,
            jwt: options.jwt.clone(),
            // A blank token is a secret that failed to load, not a wish to be open.
            is_required: options.require_auth || options.token.is_some(),
        }
    }

    /// Whether it refuses everyone, for want of a credential.
    pub fn is_closed(&self) -> bool {
        self.is_required && self.token_hash.is_none() && self.jwt.is_none()
    }

    /// The owner of what the request makes. Stored records hold this text, so its forms must not change.
    ///
    /// # Errors
    /// A 401 or 403 with its challenge, or a 503 if no credential is configured or none can be checked.
    pub async fn owner(
        &self,
        request: &dyn Headers,
        origin: &str,
        verifier: &dyn JwtVerifier,
    ) -> Result<String, Response> {
        if self.token_hash.is_none() && self.jwt.is_none() {
            return self.check_open().map(|()| "anonymous".to_owned());
        }
        let token = self.bearer(request, origin)?;
        if is_same(self.token_hash.as_ref(), &token) {
            return Ok("token".to_owned());
        }
        let (jwt, owner, claims) = self.verify(&token, origin, verifier).await?;
        if let Some(missing) = jwt.scopes.iter().find(|scope| !has_scope(&claims, scope)) {
            return Err(self.lacks(missing, origin));
        }
        // Otherwise a model's client would hold what approves its own calls.
        if has_scope(&claims, &jwt.approver_scope) {
            let message =
                format!("A token with the scope {} can only approve. Use one without it here.", jwt.approver_scope);
            return Err(Response::error(403, message));
        }
        Ok(owner)
    }

    /// Whose runs the request may see and answer. `None` is for the operator, who answers for everyone.
    ///
    /// # Errors
    /// As [`Auth::owner`]. There is no way in without a credential, on loopback either.
    pub async fn approver(
        &self,
        request: &dyn Headers,
        origin: &str,
        verifier: &dyn JwtVerifier,
    ) -> Result<Option<String>, Response> {
        self.check_open()?;
        let advice = "This route takes the approver's token, BELLJAR_APPROVER_TOKEN";
        let token = self.bearer(request, origin).map_err(|_| self.challenge(401, None, advice, origin))?;
        if is_same(self.approver_hash.as_ref(), &token) {
            return Ok(None);
        }
        if is_same(self.token_hash.as_ref(), &token) {
            return Err(Response::error(403, advice));
        }
        let (jwt, owner, claims) = self.verify(&token, origin, verifier).await?;
        has_scope(&claims, &jwt.approver_scope)
            .then_some(Some(owner))
            .ok_or_else(|| self.lacks(&jwt.approver_scope, origin))
    }

    fn check_open(&self) -> Result<(), Response> {
        let advice = "This server has no credential, so it serves nothing. Set BELLJAR_TOKEN: in the environment, \
            or on Cloudflare with `npx wrangler secret put BELLJAR_TOKEN`.";
        if self.is_closed() { Err(Response::error(503, advice)) } else { Ok(()) }
    }

    fn bearer(&self, request: &dyn Headers, origin: &str) -> Result<String, Response> {
        let header = request.header("authorization").unwrap_or_default();
        let token = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let missing = || self.challenge(401, None, "Send the header Authorization: Bearer TOKEN", origin);
        token.map(|(_, token)| token.trim().to_owned()).ok_or_else(missing)
    }

    /// Gives the owner that a JWT stands for, and its claims.
    async fn verify(
        &self,
        token: &str,
        origin: &str,
        verifier: &dyn JwtVerifier,
    ) -> Result<(&JwtOptions, String, Value), Response> {
        let invalid = |why: &str| self.challenge(401, Some("invalid_token"), why, origin);
        let jwt = self.jwt.as_ref().ok_or_else(|| invalid("The token is wrong"))?;
        let claims = verifier.verify(token, &json::text(jwt)).await.map_err(|error| match error {
            JwtError::Invalid(why) => invalid(&format!("The token is not valid: {why}")),
            JwtError::KeysUnavailable => Response::error(503, "The signing keys could not be fetched"),
        })?;
        let subject =
            claims["sub"].as_str().filter(|it| !it.is_empty()).ok_or_else(|| invalid("The token has no sub"))?;
        Ok((jwt, format!("jwt:{}", json!([jwt.issuer, subject])), claims))
    }

    fn lacks(&self, scope: &str, origin: &str) -> Response {
        self.challenge(403, Some("insufficient_scope"), &format!("The token lacks the scope {scope}"), origin)
    }

    fn challenge(&self, status: u16, error: Option<&str>, message: &str, origin: &str) -> Response {
        let mut parameters: Vec<_> = error.iter().map(|error| format!("error=\"{error}\"")).collect();
        if let Some(jwt) = &self.jwt {
            parameters.push(format!("resource_metadata=\"{}{METADATA_PATH}/mcp\"", origin.replace('"', "")));
            parameters.extend((!jwt.scopes.is_empty()).then(|| format!("scope=\"{}\"", jwt.scopes.join(" "))));
        }
        Response::error(status, message)
            .with("www-authenticate", format!("Bearer {}", parameters.join(", ")).trim_end())
    }

    /// The protected resource metadata of RFC 9728.
    pub fn metadata(&self, origin: &str) -> Response {
        let Some(jwt) = &self.jwt else { return Response::error(404, "This server has no authorization server") };
        // A client asks its authorization server for this resource, and gets a token with that audience.
        let resource = if jwt.audience.starts_with("http") { jwt.audience.clone() } else { format!("{origin}/mcp") };
        let mut metadata = json!({ "resource": resource, "authorization_servers": [jwt.issuer], "bearer_methods_supported": ["header"] });
        if !jwt.scopes.is_empty() {
            metadata["scopes_supported"] = json!(jwt.scopes);
        }
        Response::json(200, metadata.to_string())
    }
}

fn is_same(expected_hash: Option<&String>, token: &str) -> bool {
    expected_hash.is_some_and(|expected| expected.as_bytes().ct_eq(sha256(token.as_bytes()).as_bytes()).into())
}

/// Providers put scopes in `scope` or `scp`, as one string or a list.
fn has_scope(claims: &Value, wanted: &str) -> bool {
    [&claims["scope"], &claims["scp"]].into_iter().any(|granted| match granted {
        Value::String(scopes) => scopes.split(' ').any(|scope| scope == wanted),
        Value::Array(scopes) => scopes.iter().any(|scope| scope == wanted),
        _ => false,
    })
}
