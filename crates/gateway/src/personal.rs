//! An upstream that each caller reaches as themselves: by their own login, or with their name in a header. Each has a
//! copy of it, with its own connection, session and tools.

use crate::caller::{CallerInfo, NO_CALLER, PerCaller};
use crate::oauth::{OAuth, OAuthError};
use crate::percent::escape;
use crate::{Gateway, Listing, Upstream, next_version, tool_error};
use belljar_base::{CallQueue, Cause, Failure};
use futures_util::future::OptionFuture;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// What this process knows of one caller's login. The store has the last word, since it may change on any replica.
#[derive(Default)]
pub struct CallerLogin {
    caller_id: String,
    origin: RefCell<Option<String>>,
    /// That of the login with which the connection was opened and the tools were listed.
    login_id: RefCell<Option<String>>,
    /// Whether the upstream has turned the last call away, and a refresh did not help.
    is_refused: Cell<bool>,
    /// Or why none could be made.
    link: RefCell<Option<Result<String, Rc<OAuthError>>>>,
}

impl CallerLogin {
    pub fn is_needed(&self) -> bool {
        self.login_id.borrow().is_none() || self.is_refused.get()
    }

    /// For the model, which passes it on.
    pub fn advice(&self) -> String {
        match &*self.link.borrow() {
            Some(Ok(link)) => format!("it needs the user's own login: call upstream_login, or have them open {link}"),
            Some(Err(why)) => format!("it needs the user's own login, but {why}"),
            None => "it needs the user's own login".to_owned(),
        }
    }
}

impl Gateway {
    /// The same upstreams in the same order, as this caller reaches them. `None` if that is as everyone does.
    pub fn for_caller(&self, caller: &CallerInfo) -> Option<Self> {
        let own: Vec<_> = self.upstreams.iter().map(|upstream| upstream.for_caller(caller)).collect();
        own.iter().any(Option::is_some).then(|| {
            let upstreams = own.into_iter().zip(&self.upstreams).map(|(own, it)| own.unwrap_or_else(|| it.clone()));
            Self { upstreams: upstreams.collect(), ..self.clone() }
        })
    }
}

impl Upstream {
    fn for_caller(&self, caller: &CallerInfo) -> Option<Rc<Self>> {
        let own = self.copies.get(caller.id).or_else(|| Some(self.copies.insert(caller.id, self.copy_for(caller)?)))?;
        if let (Some(login), Some(origin)) = (&own.login, caller.origin) {
            login.origin.replace(Some(origin.to_owned()));
        }
        Some(own)
    }

    fn copy_for(&self, caller: &CallerInfo) -> Option<Self> {
        let is_stale = Rc::default();
        let source = self.source.for_caller(caller, &is_stale)?;
        let listing = if source.has_common_tools() { self.listing.clone() } else { Rc::default() };
        // A limit that the entry sets is for all callers together. Without one, a 429 holds up only its own caller.
        let (limits, ports) = (self.queue.limits, self.copies.ports());
        let is_limited = limits.concurrent != u32::MAX || limits.interval_ms > 0.0;
        let queue = if is_limited { self.queue.clone() } else { CallQueue::new(limits, self.clock.clone()) };
        let login =
            self.logs_in_per_caller().then(|| CallerLogin { caller_id: caller.id.into(), ..Default::default() });
        Some(Self {
            name: self.name.clone(),
            identity: self.identity.clone(),
            queue,
            source,
            filter: self.filter.clone(),
            connect_timeout_ms: self.connect_timeout_ms,
            clock: self.clock.clone(),
            listing,
            is_stale,
            copies: PerCaller::new(ports, Self::forget_session),
            login,
            gateways: Cell::default(),
        })
    }

    pub fn logs_in_per_caller(&self) -> bool {
        self.oauth().is_some_and(OAuth::is_per_caller)
    }

    /// Where the caller logs in, if they need to.
    pub fn login_link(&self) -> Option<String> {
        self.login.as_ref().filter(|_| self.needs_login())?.link.borrow().clone()?.ok()
    }

    /// Reads the caller's login from the store. What was opened or listed with another login is dropped.
    pub async fn sync_login(&self) -> Result<(), OAuthError> {
        let Some((login, oauth)) = self.login.as_ref().zip(self.oauth()) else { return Ok(()) };
        let login_id = oauth.login_id().await?;
        if login.login_id.replace(login_id.clone()) != login_id {
            login.is_refused.set(false);
            self.forget_session();
        }
        Ok(())
    }

    /// Ends the session first, which takes the token.
    pub async fn log_out(&self) -> Result<(), OAuthError> {
        OptionFuture::from(self.mcp().map(|client| client.end_session())).await;
        OptionFuture::from(self.oauth().map(OAuth::log_out)).await.transpose()?;
        self.forget_session();
        Ok(())
    }

    /// Ends its connection, and drops the tools that it was shown there.
    pub fn forget_session(&self) {
        self.source.disconnect();
        if !self.source.has_common_tools() {
            self.listing.replace(Listing::default());
        }
    }

    /// Gives `None` if the caller has not come over HTTP.
    pub async fn make_link(&self) -> Result<Option<String>, OAuthError> {
        let Some((login, oauth)) = self.login.as_ref().zip(self.oauth()) else { return Ok(None) };
        let Some(origin) = login.origin.borrow().clone() else { return Ok(None) };
        let ticket = oauth.ticket(&login.caller_id).await?;
        Ok(Some(format!("{origin}/upstreams/{}/login?ticket={ticket}", escape(&self.name))))
    }

    /// Has a link ready for a caller who needs to log in.
    pub(crate) async fn update_link(&self) {
        let Some(login) = self.login.as_ref().filter(|_| self.needs_login()) else { return };
        let link = self.make_link().await.map_err(Rc::new).transpose();
        if login.link.replace(link.clone()) != link && !self.source.has_common_tools() {
            self.listing.borrow_mut().version = next_version();
        }
    }

    /// Sends nothing for a caller whom it could not name, or who has not logged in.
    pub(crate) async fn as_caller<T>(&self, send: impl AsyncFnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
        if self.source.lacks_caller() {
            return Err(tool_error(NO_CALLER));
        }
        let Some(login) = &self.login else { return send().await };
        self.sync_login().await.map_err(tool_error)?;
        let login_id = login.login_id.borrow().clone();
        if login_id.is_some() {
            let outcome = send().await;
            let is_refused = outcome.as_ref().is_err_and(|failure| failure.is(Cause::LoginNeeded));
            // The answer to a call under an earlier login says nothing of this one.
            if *login.login_id.borrow() == login_id {
                login.is_refused.set(is_refused);
            }
            if !is_refused {
                return outcome;
            }
        }
        self.update_link().await;
        Err(tool_error(login.advice()).caused_by(Cause::LoginNeeded))
    }
}
