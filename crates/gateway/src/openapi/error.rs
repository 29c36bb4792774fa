//! Why a document can't be used, or a call can't become a request.

use super::yaml::YamlError;
use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
pub enum DocumentError {
    #[error(transparent)]
    Yaml(#[from] YamlError),
    #[error("the document is not valid JSON: {0}")]
    Json(super::json::JsonError),
    #[error("the document starts with a comment, which JSON does not allow")]
    Comment,
    #[error("this is not an OpenAPI document: it has no `openapi` or `swagger` version")]
    NoVersion,
    #[error("OpenAPI {0} is not supported: use 2.0, 3.0 or 3.1")]
    Version(String),
    #[error("the document has too many operations")]
    TooManyOperations,
}

/// Why a `$ref` is not followed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReferenceError {
    #[error("it leads to nothing")]
    NoTarget,
    #[error("it goes round in a circle")]
    Circular,
    #[error("it is neither a relative path nor an http or https URL")]
    Address,
    #[error("the document is given inline, so there is no folder to start from")]
    NoFolder,
    #[error("the document has more than {0} files")]
    TooManyFiles(usize),
    #[error("{0}")]
    Unreadable(String),
}

#[derive(Debug, Deserialize, PartialEq, Serialize, thiserror::Error)]
pub enum RequestError {
    #[error("{0}")]
    Json(String),
    #[error("`{0}`: {1}")]
    Argument(String, Box<RequestError>),
    #[error("the API has no operation named {0}")]
    NoOperation(String),
    #[error("`data` is not base64")]
    NotBase64,
    #[error("a form must be an object")]
    FormNotAnObject,
    #[error("a media type can't hold control characters")]
    MediaType,
    #[error("only a string can be sent as {0}")]
    NotAString(String),
    #[error("the server's URL is not valid")]
    Base,
    #[error("the URL and headers exceed the limit of {0} bytes")]
    HeadTooLarge(usize),
    #[error("`{0}` is required")]
    Missing(String),
    #[error("the header `{0}` can hold only printable ASCII")]
    Header(String),
    #[error("the arguments must be one object")]
    NotAnObject,
    #[error("there is no argument `{name}`: the operation takes {{{known}}}")]
    Unknown { name: String, known: String },
    #[error("a path parameter can't be empty or only slashes")]
    EmptySegment,
    #[error("a path parameter can't make a `.` or `..` segment")]
    DotSegment,
    #[error("it is nested more than {0} deep")]
    TooDeep(usize),
    #[error("its keys are too long")]
    LongKeys,
}
