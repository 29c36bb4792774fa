//! A server's tools: the host's, the upstreams' and belljar's own.

use super::builtin::BuiltinCall;
use super::questions::CallAsker;
use super::{Server, Transport};
use belljar_base::{CallQueue, Failure, Task};
use belljar_gateway::caller::{CallerInfo, PerCaller};
use belljar_gateway::ports::Ports;
use belljar_gateway::{Gateway, ToolCall};
use belljar_runtime::run::Dispatch;
use belljar_runtime::{Call, CallContext, Caller, HostTools, ToolProvider, UpstreamInfo};
use belljar_sandbox::Style;
use belljar_tools::{CatalogEntry, Target, ToolRouter};
use std::cell::RefCell;
use std::rc::{Rc, Weak};

/// With the gateway's version that it was made from.
type CachedRouter = RefCell<Option<(Rc<ToolRouter>, u64)>>;

pub struct ServerTools {
    host: Rc<HostTools>,
    pub gateway: Gateway,
    server: Weak<Server>,
    router: Rc<CachedRouter>,
    /// Those of the callers who reach some upstream as themselves.
    routers: Rc<PerCaller<CachedRouter>>,
}

impl ServerTools {
    pub fn new(host: HostTools, gateway: Gateway, server: Weak<Server>, ports: &Ports) -> Self {
        Self { host: host.into(), gateway, server, router: Rc::default(), routers: PerCaller::new(ports, |_| ()) }
    }

    /// Gives `None` if the caller's tools are everyone's.
    pub fn of_caller(&self, caller: &Caller) -> Option<Rc<Self>> {
        let (id, origin) = (caller.owner()?, caller.origin.as_deref());
        let gateway = self.gateway.for_caller(&CallerInfo { id, name: caller.name()?, origin })?;
        let router = self.routers.get(id).unwrap_or_else(|| self.routers.insert(id, RefCell::default()));
        let (host, server, routers) = (self.host.clone(), self.server.clone(), self.routers.clone());
        Some(Rc::new(Self { host, gateway, server, router, routers }))
    }

    fn rebuild(&self, previous: &ToolRouter) -> ToolRouter {
        let (upstreams, mut entries) = (&self.gateway.upstreams, self.host.entries.clone());
        for (index, upstream) in upstreams.iter().enumerate() {
            let server = Some(upstream.name.clone());
            let entry = |(member, spec)| CatalogEntry { server: server.clone(), member, spec, upstream: Some(index) };
            entries.extend(upstream.tools().into_iter().map(entry));
        }
        self.server.upgrade().inspect(|server| server.runtime.memory.set_documents(self.gateway.held_bytes()));
        let (outages, switched_off) = (self.gateway.outages(), self.gateway.switched_off());
        let omissions = upstreams.iter().flat_map(|it| it.warnings()).collect();
        ToolRouter { outages, omissions, switched_off, ..previous.with_tools(entries) }
    }

    async fn call_server(&self, call: Call, context: CallContext<'_>) -> Result<String, Failure> {
        let (server, arguments) = (self.server.upgrade().ok_or_else(Failure::cancelled)?, call.arguments.get());
        match call.route.target {
            Target::Message => {
                let reply = server.message(arguments, context.nested, &Transport::default()).await;
                Ok(reply.map_or_else(|| "null".to_owned(), |reply| reply.text))
            }
            Target::Store | Target::Load => server.runtime.call_values(call, context).await,
            Target::Import => server.import(arguments, context.caller).await,
            _ => {
                let (name, cancellation) = (&call.route.name, Box::pin(std::future::pending()));
                let result =
                    server.run_builtin(BuiltinCall { name, arguments, caller: context.caller, cancellation }).await;
                Ok(result.to_json(server.clock()).await)
            }
        }
    }
}

impl ToolProvider for ServerTools {
    fn router(&self) -> Rc<ToolRouter> {
        let (mut cached, version) = (self.router.borrow_mut(), self.gateway.version());
        let router = match &*cached {
            Some((router, known)) if *known == version => return router.clone(),
            Some((outdated, _)) => self.rebuild(outdated),
            None => self.rebuild(&self.host.bare_router),
        };
        cached.insert((Rc::new(router), version)).0.clone()
    }

    fn call<'a>(&'a self, call: Call, context: CallContext<'a>) -> Task<'a, Result<String, Failure>> {
        let tool = match &call.route.target {
            Target::Tool(tool) => tool.clone(),
            Target::CatchAll => return self.host.call(call, context),
            _ => return Box::pin(self.call_server(call, context)),
        };
        let Some(upstream) = tool.upstream.and_then(|index| self.gateway.upstreams.get(index)) else {
            return self.host.call(call, context);
        };
        let Dispatch { room, permit, monitor, patience_ms, .. } = context.dispatch;
        let (is_raw, is_repeatable) = (call.style == Style::Raw, call.is_repeatable());
        Box::pin(async move {
            let server = self.server.upgrade().ok_or_else(Failure::cancelled)?;
            let (runtime, run) = (&*server.runtime, Some((call.id, &**context.budget)));
            let asker = CallAsker {
                server_name: &upstream.name,
                caller: context.caller,
                runtime,
                run,
                run_id: Some(context.run.id),
            };
            let (tool, spec, arguments, asker) = (&*tool.member, &*tool.spec, &call.arguments, Some(&asker as _));
            let call = ToolCall { tool, spec, arguments, is_raw, is_repeatable, patience_ms, room, monitor, asker };
            upstream.call(call, permit).await
        })
    }

    fn for_caller(&self, caller: &Caller) -> Option<Rc<dyn ToolProvider>> {
        Some(self.of_caller(caller)?)
    }

    fn queue(&self, upstream: usize) -> Option<Rc<CallQueue>> {
        Some(self.gateway.upstreams.get(upstream)?.queue.clone())
    }

    fn refresh<'a>(&'a self, is_needed: &'a dyn Fn(&str) -> bool) -> Task<'a, ()> {
        Box::pin(self.gateway.refresh(is_needed))
    }

    fn upstreams(&self) -> Vec<UpstreamInfo> {
        let describe = |it: &Rc<belljar_gateway::Upstream>| UpstreamInfo {
            name: it.name.clone(),
            identity: it.identity.clone(),
            has_state: it.has_state(),
        };
        self.gateway.upstreams.iter().map(describe).collect()
    }

    fn has_builtin(&self, name: &str) -> bool {
        self.server.upgrade().is_some_and(|server| server.has_builtin(name))
    }
}
