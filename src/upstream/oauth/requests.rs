//! The flow's HTTP steps, each bounded in time and size.

use crate::ports::{Clock, unless};
use crate::upstream::egress::{Egress, host_of};
use crate::wire::fetch::Outgoing;
use serde_json::Value;
use std::rc::Rc;

pub const STEP_MS: f64 = 15_000.0;
const MOST_BYTES: usize = 256 * 1024;

/// Only these are repeated in errors: a server's free text may quote what it was sent.
const ERROR_CODES: [&str; 14] = [
    "access_denied",
    "invalid_client",
    "invalid_client_metadata",
    "invalid_grant",
    "invalid_redirect_uri",
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "login_required",
    "server_error",
    "temporarily_unavailable",
    "unauthorized_client",
    "unsupported_grant_type",
    "unsupported_response_type",
];

pub fn known_error(code: &str) -> Option<&'static str> {
    ERROR_CODES.into_iter().find(|known| *known == code)
}

pub struct Reply {
    pub status: u16,
    /// Null unless it is JSON.
    pub body: Value,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn text(&self, field: &str) -> Option<String> {
        self.body[field].as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    pub fn list(&self, field: &str) -> Option<Vec<String>> {
        Some(self.body[field].as_array()?.iter().filter_map(Value::as_str).map(str::to_owned).collect())
    }

    pub fn error_code(&self) -> Option<&'static str> {
        self.body["error"].as_str().and_then(known_error)
    }

    pub fn refusal(&self, step: &str) -> String {
        format!("{step} failed with HTTP {} ({})", self.status, self.error_code().unwrap_or("no standard reason"))
    }
}

pub struct Requests {
    pub egress: Egress,
    pub clock: Rc<dyn Clock>,
}

impl Requests {
    pub async fn json(&self, request: Outgoing) -> Result<Reply, String> {
        let late = format!("{} did not answer within {} seconds", host_of(&request.url), STEP_MS / 1000.0);
        let exchange = async {
            let mut response = self.egress.send(request.with("accept", "application/json")).await?;
            let bytes = match response.bytes(MOST_BYTES).await {
                Err(error) if response.is_success() => return Err(error),
                // A huge error page still has a status worth knowing.
                bytes => bytes.unwrap_or_default(),
            };
            Ok(Reply { status: response.status, body: serde_json::from_slice(&bytes).unwrap_or_default() })
        };
        unless(self.clock.sleep(STEP_MS), exchange).await.ok_or(late)?
    }

    /// The `WWW-Authenticate` header with which a request is turned away, if it is.
    pub async fn challenge(&self, request: Outgoing) -> Option<String> {
        let response = unless(self.clock.sleep(STEP_MS), self.egress.send(request)).await?.ok()?;
        response.header("www-authenticate").map(str::to_owned)
    }
}
