//! What is left out of a document, as sentences for the operator.

use super::error::ReferenceError;
use belljar_base::text::abridge;
use indexmap::IndexMap;
use std::fmt::Display;

const MOST_SENTENCES: usize = 100;
const MOST_SUBJECTS: usize = 10;
const MOST_CHARS: usize = 400;

#[derive(Debug, thiserror::Error)]
pub enum Omission {
    #[error("a `$ref` is not followed, because {0}")]
    Reference(ReferenceError),
    #[error("one {0} can't be read, and is left out")]
    Unreadable(&'static str),
    #[error("the path parameter {0} is left out, because the path does not have it")]
    NotInPath(String),
    #[error("the header {0} is not sent, because no program may set it. Give it in `headers`")]
    ReservedHeader(String),
    #[error("the body of a GET or HEAD is left out, because `fetch` can't send one")]
    BodyOfRead,
    #[error("the body can't be read, so any JSON is sent")]
    UnknownBody,
    #[error("the schema of a body in {0} is left out, and the body is taken as text or bytes")]
    BodySchema(String),
    #[error("a body in {0} can't be sent, because another media type is preferred")]
    MediaType(String),
    #[error("some schemas are left out for their size, and what they describe is untyped and unchecked")]
    LargeSchemas,
    #[error("an operation is left out, because its method is not supported")]
    Method,
    #[error("callbacks are left out")]
    Callbacks,
    #[error("webhooks are left out")]
    Webhooks,
}

/// Each problem once, with the first of the things that have it and the number of the others.
#[derive(Default)]
pub struct Warnings {
    problems: IndexMap<String, (Vec<String>, usize)>,
    unlisted: usize,
}

impl Warnings {
    pub fn add(&mut self, problem: impl Display, subject: impl AsRef<str>) {
        let (problem, subject) = (abridge(&problem.to_string(), MOST_CHARS), abridge(subject.as_ref(), MOST_CHARS));
        if self.problems.len() == MOST_SENTENCES && !self.problems.contains_key(&problem) {
            self.unlisted += 1;
            return;
        }
        match self.problems.entry(problem).or_default() {
            (subjects, _) if subjects.contains(&subject) => {}
            (subjects, _) if subjects.len() < MOST_SUBJECTS => subjects.push(subject),
            (_, others) => *others += 1,
        }
    }

    pub fn sentences(&self) -> Vec<String> {
        let sentences = self.problems.iter().map(|(problem, (subjects, others))| {
            let others = if *others > 0 { format!(" and {others} more") } else { String::new() };
            format!("{problem} ({}{others}).", subjects.join(", "))
        });
        sentences.chain((self.unlisted > 0).then(|| format!("{} more things are left out.", self.unlisted))).collect()
    }
}
