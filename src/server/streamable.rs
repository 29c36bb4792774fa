//! `POST /mcp`. The answer is JSON, unless there is something to send before it: then it is an event stream.

use super::{Caller, Outlet, Reply, Server, Transport};
use crate::json::on_one_line;
use crate::ports::unless;
use crate::text::hex;
use crate::wire::http::{Request, Response};
use crate::wire::mcp::Mirror;
use futures_channel::mpsc;
use futures_util::future::{Either, FutureExt, ready, select};
use futures_util::stream::{self, StreamExt};
use std::rc::Rc;

/// Nothing is stored under a session's id, so the id itself says that its client can ask a person.
const CAN_ELICIT: &str = "-elicit";
/// Proxies close a stream that is silent for long, and workerd notices that a client has gone only when it writes.
const KEEP_ALIVE_MS: f64 = 2_000.0;

fn event(message: String) -> String {
    format!("event: message\ndata: {}\n\n", on_one_line(message))
}

impl Server {
    pub(super) async fn post_mcp(self: &Rc<Self>, request: &dyn Request, owner: &str) -> Result<Response, Response> {
        let (sender, mut messages) = mpsc::unbounded();
        let (session, disconnection, last) =
            (request.header("mcp-session-id"), request.disconnection().shared(), sender.clone());
        let outlet: Outlet = Rc::new(move |message| _ = sender.unbounded_send(message));
        let takes_events = request.header("accept").is_some_and(|accept| accept.contains("text/event-stream"));
        let transport = Transport {
            can_elicit: session.as_ref().is_some_and(|id| id.ends_with(CAN_ELICIT)),
            connection: session.map(|id| format!("http {owner} {id}")),
            mirror: Some(Mirror {
                version: request.header("mcp-protocol-version"),
                method: request.header("mcp-method"),
                name: request.header("mcp-name"),
            }),
            outlet: takes_events.then(|| (outlet, disconnection.clone())),
            disconnection: Some(disconnection),
        };
        let (server, text, caller) = (self.clone(), self.read_text(request).await?, Caller::of_owner(owner));
        let answering = async move { server.message(&text, &caller, &transport).await }.boxed_local();
        let (first, answering) = match select(messages.next(), answering).await {
            Either::Left((first, answering)) => (first, answering),
            Either::Right((reply, _)) => match messages.next().now_or_never() {
                Some(first) => (first, ready(reply).boxed_local()),
                None => return Ok(self.plain_response(reply)),
            },
        };
        self.jar.ports.system.spawn(Box::pin(async move {
            if let Some(reply) = answering.await {
                let _ = last.unbounded_send(reply.text);
            }
            last.close_channel();
        }));
        let rest = stream::unfold((messages, self.jar.ports.clock.clone()), async |(mut messages, clock)| {
            let next = match unless(clock.sleep(KEEP_ALIVE_MS), messages.next()).await {
                Some(message) => event(message?),
                None => ": waiting\n\n".to_owned(),
            };
            Some((next, (messages, clock)))
        });
        Ok(Response::events(stream::iter(first.map(event)).chain(rest).boxed_local()))
    }

    fn plain_response(&self, reply: Option<Reply>) -> Response {
        let Some(reply) = reply else { return Response::empty(202) };
        let response = Response::json(reply.status, reply.text);
        let Some(can_elicit) = reply.handshake else { return response };
        // The rest of the id only keeps one client's cancellations from another's requests.
        response.with(
            "mcp-session-id",
            hex(&self.jar.ports.clock.random()[..16]) + if can_elicit { CAN_ELICIT } else { "" },
        )
    }
}
