//! The credentials in an `openapi` entry: its `headers`, `security` and `oauth`.

use crate::oauth::OAuthOptions;
use crate::settings::{CredentialProblem, OpenApiService, SettingsError, parse_url};
use indexmap::IndexMap;
use serde_json::{Value, json};
use url::Url;

/// Which of its fields count depends on the scheme that it is for.
#[derive(Clone, Default)]
pub struct Credential {
    /// A key or a token.
    pub secret: Option<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub client_metadata_url: Option<String>,
    pub scopes: Option<Vec<String>>,
    pub audience: Option<String>,
    pub token_url: Option<Url>,
}

/// The text of a string, or of a number that YAML has made of one.
fn scalar_text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| (value.is_number() || value.is_boolean()).then(|| value.to_string()))
}

impl Credential {
    /// By hand, because serde's errors quote values.
    fn read(value: &Value) -> Result<Self, CredentialProblem> {
        let Some(members) = value.as_object() else {
            return Ok(Self { secret: Some(scalar_text(value).ok_or(CredentialProblem::Shape)?), ..Self::default() });
        };
        let mut credential = Self::default();
        for (key, value) in members.iter().filter(|(_, value)| !value.is_null()) {
            let text = |value| scalar_text(value).ok_or_else(|| CredentialProblem::NotText(key.clone()));
            let field = match key.to_ascii_lowercase().replace(['_', '-'], "").as_str() {
                "token" | "accesstoken" | "apikey" | "key" | "value" => &mut credential.secret,
                "username" | "user" => &mut credential.username,
                "password" => &mut credential.password,
                "clientid" => &mut credential.client_id,
                "clientsecret" => &mut credential.client_secret,
                "clientmetadataurl" => &mut credential.client_metadata_url,
                "audience" => &mut credential.audience,
                "scopes" | "scope" => {
                    let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                    let listed = listed.iter().map(text).collect::<Result<Vec<_>, _>>()?.join(" ");
                    credential.scopes = Some(listed.split_whitespace().map(str::to_owned).collect());
                    continue;
                }
                "tokenurl" | "tokenendpoint" => {
                    credential.token_url = Some(parse_url(&text(value)?).map_err(|_| CredentialProblem::TokenUrl)?);
                    continue;
                }
                _ => return Err(CredentialProblem::UnknownKey(key.clone())),
            };
            *field = Some(text(value)?);
        }
        Ok(credential)
    }

    /// Whether it can be traded for a token with no person.
    pub fn is_grant(&self) -> bool {
        self.username.is_some() || (self.client_id.is_some() && self.client_secret.is_some())
    }
}

pub struct Credentials {
    pub headers: IndexMap<String, String>,
    /// By the name of a security scheme.
    pub by_scheme: IndexMap<String, Credential>,
    /// For whichever scheme takes OAuth tokens.
    pub oauth: Option<Credential>,
    /// The same, for a server that is to be asked where its tokens come from.
    pub login: Option<OAuthOptions>,
}

/// An error names only the key, because serde's would quote the value.
fn per_caller_options(oauth: &Value) -> Result<OAuthOptions, CredentialProblem> {
    let options = serde_json::from_value(oauth.clone()).map_err(|_| {
        let is_wrong =
            |(key, value): &(&String, _)| serde_json::from_value::<OAuthOptions>(json!({ *key: value })).is_err();
        let wrong = oauth.as_object().into_iter().flatten().find(is_wrong);
        CredentialProblem::LoginKey(wrong.map(|(key, _)| key.clone()).unwrap_or_default())
    })?;
    Ok(OAuthOptions { per_caller: true, ..options })
}

impl Credentials {
    pub fn read(settings: &OpenApiService) -> Result<Self, SettingsError> {
        let at = |place: String| move |problem| SettingsError::Credential(place, problem);
        let mut by_scheme = IndexMap::new();
        if !settings.security.is_null() {
            let listed =
                settings.security.as_object().ok_or(CredentialProblem::NotBySchemes).map_err(at("security".into()))?;
            for (name, value) in listed.iter().filter(|(_, value)| !value.is_null()) {
                by_scheme.insert(name.clone(), Credential::read(value).map_err(at(format!("security.{name}")))?);
            }
        }
        let (headers, mut shared) = (settings.headers.clone(), settings.oauth.clone());
        match shared.as_object_mut().and_then(|oauth| oauth.shift_remove("perCaller")) {
            None | Some(Value::Null | Value::Bool(false)) => {}
            Some(Value::Bool(true)) => {
                let login = per_caller_options(&shared).map_err(at("oauth".into()))?;
                if let Some(obstacle) = login.per_caller_obstacle(&headers) {
                    return Err(SettingsError::PerCaller(obstacle));
                }
                return Ok(Self { headers, by_scheme, oauth: Some(Credential::default()), login: Some(login) });
            }
            Some(_) => return Err(SettingsError::PerCaller("must be true or false")),
        }
        let oauth = match &shared {
            Value::Null | Value::Bool(false) => None,
            Value::Bool(true) => Some(Credential::default()),
            value => Some(Credential::read(value).map_err(at("oauth".into()))?),
        };
        let login = oauth.as_ref().filter(|it| it.token_url.is_none() && it.secret.is_none()).and_then(|it| {
            let Credential { client_id, client_secret, client_metadata_url, scopes, .. } = it;
            let options = json!({
                "clientId": client_id, "clientSecret": client_secret, "clientMetadataUrl": client_metadata_url, "scopes": scopes,
            });
            serde_json::from_value(options).ok()
        });
        Ok(Self { headers, by_scheme, oauth, login })
    }

    pub fn is_per_caller(&self) -> bool {
        self.login.as_ref().is_some_and(|login| login.per_caller)
    }

    pub fn is_empty(&self) -> bool {
        self.headers.is_empty() && self.by_scheme.is_empty() && self.oauth.is_none()
    }
}
