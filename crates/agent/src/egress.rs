//! The way out for a toolset's requests. It fails closed: through the proxy, or not at all.

use belljar_base::{HostError, Task};
use belljar_gateway::egress::{Egress, is_in_domain};
use belljar_wire::fetch::{Http, HttpError, Incoming, Outgoing};
use belljar_wire::proxy::{LOCATION, PROXY_AUTHORIZATION, REFUSAL};
use std::net::IpAddr;
use std::rc::Rc;
use url::Url;

#[derive(Clone)]
pub enum EgressMode {
    Closed,
    Proxy {
        url: Url,
        token: Option<String>,
    },
    /// To public addresses only, as the host resolves them.
    Guarded,
    Direct,
}

#[derive(Debug, thiserror::Error)]
pub enum ProxyUrlError {
    #[error("it must be an https URL")]
    NotHttps,
    #[error("it can't have a user name, a fragment or a `url` parameter")]
    NotPlain,
}

pub fn proxy_url(text: &str) -> Result<Url, ProxyUrlError> {
    let url = Url::parse(text).ok().filter(|url| url.scheme() == "https").ok_or(ProxyUrlError::NotHttps)?;
    let is_plain = url.username().is_empty() && url.password().is_none() && url.fragment().is_none();
    let is_usable = is_plain && url.query_pairs().all(|(name, _)| name != "url");
    is_usable.then_some(url).ok_or(ProxyUrlError::NotPlain)
}

/// Every request passes it, each step of a redirect and of a login too.
pub struct ToolsetHttp {
    pub http: Rc<dyn Http>,
    pub egress_mode: EgressMode,
    pub allowed: Vec<String>,
    pub blocked: Vec<String>,
}

fn blocked(why: impl ToString) -> HttpError {
    HttpError::Blocked(why.to_string())
}

impl Http for ToolsetHttp {
    fn send(&self, mut request: Outgoing) -> Task<'static, Result<Incoming, HttpError>> {
        let (http, egress_mode) = (self.http.clone(), self.egress_mode.clone());
        let is_listed = |domains: &[String]| domains.iter().any(|domain| is_in_domain(&request.url, domain));
        let is_barred = is_listed(&self.blocked) || !(self.allowed.is_empty() || is_listed(&self.allowed));
        Box::pin(async move {
            match egress_mode {
                _ if is_barred => Err(blocked("this toolset may not contact that domain")),
                EgressMode::Closed => {
                    Err(blocked("tool traffic needs a `toolProxy`, or `allow_private_ips: true` on its toolset"))
                }
                EgressMode::Direct => http.send(request).await,
                EgressMode::Guarded => {
                    request.addresses = Egress::new(http.clone(), None).check(&request.url).await.map_err(blocked)?;
                    http.send(request).await
                }
                EgressMode::Proxy { mut url, token } => {
                    request.url.set_fragment(None);
                    url.query_pairs_mut().append_pair("url", request.url.as_str());
                    let mut request = Outgoing { url, addresses: Vec::new(), ..request };
                    if let Some(token) = token {
                        request = request.with(PROXY_AUTHORIZATION, format!("Bearer {token}"));
                    }
                    let unreachable = |cause| blocked(format!("the toolProxy can't be reached: {cause}"));
                    let mut response = http.send(request).await.map_err(unreachable)?;
                    response.headers.retain(|(name, _)| name != "location");
                    for (name, _) in response.headers.iter_mut().filter(|(name, _)| name == LOCATION) {
                        *name = "location".to_owned();
                    }
                    match response.header(REFUSAL) {
                        Some(why) => Err(blocked(format!("the toolProxy refused it: {why}"))),
                        None => Ok(response),
                    }
                }
            }
        })
    }

    /// Addresses are judged in `send`, or by the proxy.
    fn resolve(&self, _: &str) -> Task<'static, Result<Vec<IpAddr>, HostError>> {
        Box::pin(async { Ok(Vec::new()) })
    }
}
