//! An agent runtime for the docker-agent YAML format.

pub mod model;
