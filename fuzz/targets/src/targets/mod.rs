//! A target's name is that of its file.

mod config;
mod connection;
mod json;
mod module;
mod patch;
mod program;
mod schema;
mod server;
mod upstream;

pub const TARGETS: &[crate::Target] = &[
    config::TARGET,
    connection::TARGET,
    json::TARGET,
    module::TARGET,
    patch::TARGET,
    program::TARGET,
    schema::TARGET,
    server::TARGET,
    upstream::TARGET,
];
