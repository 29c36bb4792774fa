//! The runtime's entry points. Each file here adds one group of methods to [`Runtime`].
//!
//! Those that start or resume a run give a boxed future. An `async fn` is compiled again in each crate that awaits it.

mod answer;
mod approvals;
mod background;
mod context;
mod execute;
mod handover;
mod paused_guests;
mod pauses;
mod reload;
mod resume;
mod reusing;
mod session;
mod shutdown;
mod values;

use crate::caller::Caller;
use crate::history::History;
use crate::hooks::RunHooks;
use crate::memory::MemoryBudget;
use crate::options::Options;
use crate::ports::Ports;
use crate::program::Guests;
use crate::provider::{ToolProvider, names_upstream};
pub use approvals::{ApprovalError, RunView};
use belljar_base::{Limits, OrCancel};
use belljar_store::{MemoryStore, Shard, Store};
use belljar_tools::ToolRouter;
pub use shutdown::shutting_down;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::rc::{Rc, Weak};

pub struct Runtime {
    pub limits: Limits,
    pub ports: Ports,
    pub provider: Rc<dyn ToolProvider>,
    pub memory: Rc<MemoryBudget>,
    pub store: Rc<dyn Store>,
    pub history: History,
    /// Only a server sets them, so that the playground's starter need not link their code.
    pub hooks: OnceCell<Rc<dyn RunHooks>>,
    /// Whether there is an `onApproval`, and an `onEvent`.
    pub has_approver: bool,
    has_listener: bool,
    label: Option<String>,
    /// Apart from `store` where both are memory, so that values can't keep a run from pausing.
    value_store: Rc<dyn Store>,
    background: Rc<background::BackgroundRuns>,
    /// The paused or running runs that it has put in the store, and has not seen end.
    pub stored_runs: Rc<RefCell<HashSet<String>>>,
    guests: Guests,
    held: Rc<handover::HeldRuns>,
    paused_guests: Rc<paused_guests::PausedGuests>,
    shutdown: Rc<shutdown::Shutdown>,
    /// Its own part of the work that a drain waits for. After a reload there are several runtimes.
    own_work: Cell<u32>,
    last_reload: Rc<reload::LastReload>,
    /// For work that outlasts its request.
    this: Weak<Self>,
}

impl Runtime {
    /// `limits` must have no [problems](Limits::problems).
    pub fn new(
        options: &Options,
        limits: Limits,
        ports: Ports,
        guests: Guests,
        provider: Rc<dyn ToolProvider>,
    ) -> Rc<Self> {
        Rc::new_cyclic(|this| Self::fresh(options, limits, ports, guests, provider, this))
    }

    fn fresh(
        options: &Options,
        limits: Limits,
        ports: Ports,
        guests: Guests,
        provider: Rc<dyn ToolProvider>,
        this: &Weak<Self>,
    ) -> Self {
        let store_or_memory =
            |bytes| ports.store.clone().unwrap_or_else(|| Rc::new(MemoryStore::new(ports.clock.clone(), bytes)));
        let store = store_or_memory(Limits::memory_store_bytes(limits.journal_bytes));
        let value_store = store_or_memory(Limits::memory_store_bytes(limits.store_bytes));
        Self {
            limits,
            provider,
            memory: MemoryBudget::new(&limits, ports.clock.clone()),
            history: History::new(store.clone(), &ports, limits, options.keep_journals),
            store,
            hooks: OnceCell::new(),
            has_approver: options.on_approval,
            has_listener: options.on_event,
            label: options.label.clone(),
            value_store,
            background: Default::default(),
            stored_runs: Rc::default(),
            guests,
            held: Rc::default(),
            paused_guests: Rc::default(),
            shutdown: Rc::default(),
            own_work: Cell::new(0),
            last_reload: Rc::default(),
            this: this.clone(),
            ports,
        }
    }

    /// Where replicas leave word for each other. `None` if there are none.
    pub fn replicas_shard(&self, name: &str) -> Option<Shard> {
        self.ports.system.has_replicas().then(|| Shard { store: self.store.clone(), name: name.to_owned() })
    }

    /// The operator's. Its policy is every caller's, but its tools may not be.
    pub fn router(&self) -> Rc<ToolRouter> {
        self.provider.router()
    }

    pub fn provider_for(&self, caller: &Caller) -> Rc<dyn ToolProvider> {
        self.provider.for_caller(caller).unwrap_or_else(|| self.provider.clone())
    }

    /// The caller's, once the upstreams have listed their tools. A slow one is waited for only if `text` names it.
    pub async fn router_for(&self, text: &str, caller: &Caller) -> Rc<ToolRouter> {
        let provider = self.provider_for(caller);
        provider.refresh(&|name| names_upstream(text, name)).or_cancel(self.closed()).await;
        provider.router()
    }
}
