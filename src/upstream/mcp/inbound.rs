//! What a server sends, and the ways in which an exchange with it fails.

use crate::json::well_formed;
use crate::limits::Limits;
use crate::ports::Ports;
use crate::text::abridge;
use crate::wire::fetch::Incoming;
use crate::wire::jsonrpc::{self, Error, Message};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

#[derive(Clone, Debug)]
pub enum Fault {
    /// The server has forgotten the session.
    Expired,
    /// A JSON-RPC error.
    Rpc(Value),
    Status(u16),
    /// The server wants a person to log in to it, under this name.
    Login(String),
    Broken(String),
    /// A tool call was sent, and this kept its answer from coming.
    Lost(String),
}

impl Fault {
    pub fn is_unknown_method(&self) -> bool {
        matches!(self, Self::Rpc(error) if error["code"] == Error::METHOD_NOT_FOUND)
    }

    /// Whether the server was reached and turned the request down, so that another era or transport may suit it.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Rpc(_) | Self::Status(400 | 402 | 404..=499))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Expired => f.write_str("the server forgets its sessions at once"),
            Self::Rpc(error) => f.write_str(error["message"].as_str().unwrap_or("the server gave an error")),
            Self::Status(status) => write!(f, "the server answered HTTP {status}"),
            Self::Login(name) => {
                write!(f, "{}: ask the user to run `belljar login {name}`", crate::upstream::LOGIN_NEEDED)
            }
            Self::Lost(cause) => write!(f, "{cause}; the call may have had its effect"),
            Self::Broken(cause) => f.write_str(cause),
        }
    }
}

pub enum Inbound {
    Answer(u64, Result<Box<RawValue>, Fault>),
    /// The server asked something; this is the text to send back.
    Owed(String),
    Nothing,
}

#[derive(Deserialize)]
struct Response {
    id: Option<Value>,
    result: Option<Box<RawValue>>,
    error: Option<Value>,
}

impl Response {
    /// A result passes through as it is, but an error's words must be well formed to be read.
    fn read(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text).or_else(|_| serde_json::from_str(&well_formed(text)))
    }
}

/// One server, as all of its connections know it.
pub struct Peer {
    pub name: String,
    pub is_stale: Rc<Cell<bool>>,
    pub ports: Ports,
    pub limits: Limits,
}

impl Peer {
    pub fn log(&self, text: &str) {
        self.ports.system.log(&format!("[{}] {}", self.name, abridge(text, 500)));
    }

    /// A reply is often sent twice over, as structured content and as escaped text.
    pub fn message_bytes(&self) -> usize {
        (self.limits.reply_bytes as usize).saturating_mul(3).max(crate::limits::TOOL_PAGE_BYTES)
    }

    pub fn check_size(&self, bytes: usize) -> Result<(), Fault> {
        if bytes > self.message_bytes() {
            return Err(Fault::Broken(format!("a message exceeds the limit replyBytes ({})", self.limits.reply_bytes)));
        }
        Ok(())
    }

    pub fn receive(&self, text: &str) -> Inbound {
        match serde_json::from_str(text).map(Message::read) {
            Ok(Message::Response) => match Response::read(text) {
                Ok(Response { id: Some(id), result, error }) => {
                    let id = id.as_u64().or_else(|| id.as_str()?.parse().ok()).unwrap_or(0);
                    Inbound::Answer(id, error.map_or_else(|| Ok(result.unwrap_or_default()), |it| Err(Fault::Rpc(it))))
                }
                _ => Inbound::Nothing,
            },
            Ok(Message::Request { id, method, .. }) => {
                let unknown = || Error::new(Error::METHOD_NOT_FOUND, format!("Method not found: {method}"));
                Inbound::Owed(jsonrpc::response(id, &(method == "ping").then(|| json!({})).ok_or_else(unknown)))
            }
            Ok(Message::Notification { method, .. }) => {
                self.is_stale.update(|is_stale| is_stale || method == "notifications/tools/list_changed");
                Inbound::Nothing
            }
            _ => {
                if !text.trim().is_empty() {
                    self.log(text);
                }
                Inbound::Nothing
            }
        }
    }

    /// The fault in a response that is not a success. Only a JSON-RPC error's words are kept, because an error page
    /// may echo the request's credentials.
    pub async fn fault_in(&self, mut response: Incoming, can_log_in: bool) -> Fault {
        let wants_scope = response.header("www-authenticate").is_some_and(|it| it.contains("insufficient_scope"));
        match response.status {
            401 if can_log_in => Fault::Login(self.name.clone()),
            403 if can_log_in && wants_scope => Fault::Login(self.name.clone()),
            status @ (401 | 403 | 500..) => Fault::Status(status),
            status => {
                let body = response.bytes(1 << 16).await.unwrap_or_default();
                let error = Response::read(&String::from_utf8_lossy(&body)).ok().and_then(|body| body.error);
                error.filter(|error| error["code"].is_number()).map_or(Fault::Status(status), Fault::Rpc)
            }
        }
    }
}
