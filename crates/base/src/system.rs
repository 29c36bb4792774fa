//! The process that belljar runs in: its background tasks, its log, its children and its files.

use crate::{HostError, Task};

/// A child process. Dropping its output ends it.
pub struct Process {
    pub write: Box<dyn Fn(&str)>,
    /// Ends with an error that says how the process did.
    pub output: futures_util::stream::LocalBoxStream<'static, Result<Vec<u8>, HostError>>,
    /// The last lines of its standard error, without the `secrets` of its settings.
    pub errors: std::rc::Rc<dyn Fn() -> String>,
}

/// Takes each piece of a text, and then `None`.
pub type TextDecoder = Box<dyn Fn(Option<&[u8]>) -> String>;

pub trait System {
    /// Runs a task that nobody waits for, in the async context of the one that starts it.
    fn spawn(&self, task: Task<'static, ()>);
    /// The same for work that must outlast the request that starts it.
    fn spawn_lasting(&self, task: Task<'static, ()>) {
        self.spawn(task);
    }
    /// For the operator.
    fn log(&self, line: &str);
    /// Whether a stream can outlive the request that opened it.
    fn keeps_streams(&self) -> bool;
    /// Whether a client's next request may reach another process, which shares the store.
    fn has_replicas(&self) -> bool {
        false
    }
    /// Whether there are processes and files.
    fn is_local(&self) -> bool;
    /// `settings` is an entry of `mcpServers` with a list of its `secrets`, as JSON.
    fn start_process(&self, name: &str, settings: &str) -> Result<Process, HostError>;
    /// In pieces, which its reader can free as it goes.
    fn read_file(&self, path: &str) -> Task<'static, Result<Vec<Vec<u8>>, HostError>>;
    /// `path` starts from the folder of `document`. It fails if dots or a link lead out of that folder.
    fn read_file_beside(
        &self,
        _document: &str,
        _path: &str,
        _most_bytes: usize,
    ) -> Task<'static, Result<Vec<Vec<u8>>, HostError>> {
        Box::pin(async { Err(HostError("this host has no files".into())) })
    }
    /// For a label of the Encoding Standard that the host knows.
    fn text_decoder(&self, _charset: &str) -> Option<TextDecoder> {
        None
    }
    /// From `{ key, header, claims }` as JSON to a JWT.
    fn sign_jwt(&self, _request: &str) -> Task<'static, Result<String, HostError>> {
        Box::pin(async { Err(HostError("this host can't sign".to_owned())) })
    }
    /// Names this process, where others can tell whether it lives.
    fn process_name(&self) -> Option<String> {
        None
    }
    /// Whether the process of that name has certainly ended.
    fn has_ended(&self, _process_name: &str) -> bool {
        false
    }
}
