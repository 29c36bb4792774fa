//! Joins a document and the files that it refers to into one value, in which every reference is local.
//!
//! It reads nothing itself. Give [`Linker::add`] each place that [`Linker::wanted`] names, until that names none.

use super::document::{MOST_REFERENCE_HOPS, Version, elements, members, reference_to};
use super::error::{DocumentError, ReferenceError};
use super::file::File;
use super::node::{Members, Node};
use super::place::Place;
use super::warnings::{Omission, Warnings};
use indexmap::{IndexMap, IndexSet};
use percent_encoding::percent_decode_str;
use std::collections::{HashMap, HashSet};
use std::error::Error;

const MOST_FILES: usize = 4096;
/// The member of the joined document that holds the other files.
const FILES: &str = "x-belljar-files";
/// What these hold is data or prose, or is not used, so a `$ref` in it is no reason to fetch anything.
const UNREAD_KEYS: [&str; 11] = [
    "callbacks",
    "const",
    "default",
    "description",
    "enum",
    "example",
    "examples",
    "externalDocs",
    "links",
    "summary",
    "tags",
];
const NAME_KEYS: [&str; 5] = ["content", "encoding", "headers", "patternProperties", "properties"];

/// What the keys of an object are.
#[derive(Clone, Copy)]
enum Keys {
    OfDocument,
    OfComponents,
    Statuses,
    /// The author's own, so one that is called `default` is nothing special.
    Names,
    Keywords,
}

impl Keys {
    /// Those of the member `key`, unless no tool depends on it.
    fn under(self, key: &str) -> Option<Self> {
        match (self, key) {
            (Self::OfDocument, "paths" | "securityDefinitions") | (Self::OfComponents, "securitySchemes") => {
                Some(Self::Names)
            }
            (Self::OfDocument, "components") => Some(Self::OfComponents),
            (Self::OfDocument | Self::OfComponents, _) => None,
            (Self::Statuses, _) => key.starts_with('2').then_some(Self::Keywords),
            (Self::Names, _) => Some(Self::Keywords),
            (Self::Keywords, "responses") => Some(Self::Statuses),
            (Self::Keywords, _) if NAME_KEYS.contains(&key) => Some(Self::Names),
            (Self::Keywords, _) => (!key.starts_with("x-") && !UNREAD_KEYS.contains(&key)).then_some(Self::Keywords),
        }
    }
}

/// Each with the place that its references start from, which after a redirect is not where it was asked for. The document
/// comes first.
type Files = IndexMap<Place, Result<(File, Place), ReferenceError>>;

/// A reference, with the position of the file that has it.
type Link = (usize, String);

enum Unresolved {
    NotRead(Place),
    Broken(ReferenceError),
}

impl From<ReferenceError> for Unresolved {
    fn from(error: ReferenceError) -> Self {
        Self::Broken(error)
    }
}

/// The references that tools depend on.
#[derive(Default)]
struct Links {
    /// Each with its spelling in the joined document, which is empty while it leads nowhere.
    spellings: HashMap<Link, String>,
    waiting: Vec<(Link, Keys)>,
    /// Targets can lie within each other, and each is searched once.
    searched: HashSet<*const Node>,
}

impl Links {
    /// It recurses only as deep as the file is nested.
    fn search(&mut self, file: usize, value: &Node, keys: Keys) {
        if !(value.is_object() || value.is_array()) || !self.searched.insert(value) {
            return;
        }
        if let Some(link) = value["$ref"].as_str().map(|reference| (file, reference.to_owned()))
            && !self.spellings.contains_key(&link)
        {
            self.spellings.insert(link.clone(), String::new());
            self.waiting.push((link, keys));
        }
        elements(value).for_each(|item| self.search(file, item, Keys::Keywords));
        for (key, member) in members(value) {
            keys.under(key).into_iter().for_each(|keys| self.search(file, member, keys));
        }
    }

    fn respell(&self, file: usize, value: &mut Node) {
        if let Some(spelling) = value["$ref"].as_str().and_then(|it| self.spellings.get(&(file, it.to_owned()))) {
            value.get_mut("$ref").into_iter().for_each(|reference| *reference = Node::String(spelling.as_str().into()));
        }
        value.change_children(&mut |child| self.respell(file, child));
    }
}

pub struct Linker {
    files: Files,
    links: Links,
    pub(super) version: Version,
    server_url: Option<String>,
}

impl Linker {
    pub fn new(file: File, place: Place) -> Result<Self, DocumentError> {
        let mut links = Links::default();
        let (version, server_url) = (Version::of(&file.content)?, super::server::default_url(&file.content));
        links.search(0, &file.content, Keys::OfDocument);
        Ok(Self { files: [(place.clone(), Ok((file, place)))].into(), links, version, server_url })
    }

    /// The server of the operations that name none of their own. It may be relative.
    pub fn server_url(&self) -> Option<&str> {
        self.server_url.as_deref()
    }

    /// Follows the references that it can, and gives the places that the others need.
    pub fn wanted(&mut self, warnings: &mut Warnings) -> IndexSet<Place> {
        let (mut wanted, mut blocked) = (IndexSet::new(), Vec::new());
        while let Some((link, keys)) = self.links.waiting.pop() {
            let error = match locate(&self.files, link.0, &link.1, &mut 0) {
                Ok((file, pointer, target)) => {
                    self.links.spellings.insert(link, reference_to(&(pointer_to(&self.files, file) + &pointer)));
                    self.links.search(file, target, keys);
                    continue;
                }
                Err(Unresolved::NotRead(place))
                    if wanted.contains(&place) || self.files.len() + wanted.len() < MOST_FILES =>
                {
                    wanted.insert(place);
                    blocked.push((link, keys));
                    continue;
                }
                Err(Unresolved::NotRead(_)) => ReferenceError::TooManyFiles(MOST_FILES),
                Err(Unresolved::Broken(error)) => error,
            };
            warnings.add(Omission::Reference(error), without_secrets(&link.1));
        }
        self.links.waiting = blocked;
        wanted
    }

    /// `read` is the file and where it was found in the end, or else why it could not be read.
    pub fn add(&mut self, place: Place, read: Result<(File, Place), impl Error>) {
        self.files.insert(place, read.map_err(|error| ReferenceError::Unreadable(error.to_string())));
    }

    /// About how much memory the files take.
    pub fn bytes(&self) -> usize {
        self.files.values().flatten().map(|(file, _)| file.bytes).sum()
    }

    pub(super) fn into_document(self) -> Node {
        let changed = self.links.spellings.iter().filter(|((_, reference), spelling)| reference != *spelling);
        let changed: HashSet<_> = changed.map(|((file, _), _)| *file).collect();
        let (mut document, mut others) = (Members::new(), Members::new());
        for (position, (place, file)) in self.files.into_iter().enumerate() {
            let Ok((File { mut content, .. }, _)) = file else { continue };
            if changed.contains(&position) {
                self.links.respell(position, &mut content);
            }
            match position {
                0 => document.extend(content.members().map(|(key, member)| (key.clone(), member.clone()))),
                _ => {
                    _ = others
                        .insert(position.to_string().into(), Node::object([(place.stem().into(), *content)].into()))
                }
            }
        }
        document.insert(FILES.into(), Node::object(others));
        Node::object(document)
    }
}

/// Where a file is in the joined document. It ends in the file's name, since a type is named after its last step.
fn pointer_to(files: &Files, file: usize) -> String {
    let place = files.get_index(file).filter(|_| file > 0).map(|(place, _)| place);
    place.map(|place| format!("/{FILES}/{file}/{}", place.stem())).unwrap_or_default()
}

/// The file, the pointer in it and the value that a reference in the file `from` names.
fn locate<'a>(
    files: &'a Files,
    from: usize,
    reference: &str,
    hops: &mut usize,
) -> Result<(usize, String, &'a Node), Unresolved> {
    let opened = |position: usize| files[position].as_ref().map_err(Clone::clone);
    let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
    let mut position = from;
    if !address.is_empty() {
        let place = opened(from)?.1.join(address)?;
        position = files.get_index_of(&place).ok_or(Unresolved::NotRead(place))?;
    }
    let ((file, _), fragment) = (opened(position)?, percent_decode_str(fragment).decode_utf8_lossy());
    let pointer = file.anchors.get(&*fragment).map_or(&*fragment, String::as_str);
    let pointer = pointer.strip_prefix('/').unwrap_or(pointer);
    let (mut found, mut value) = (String::new(), &*file.content);
    for step in pointer.split('/').filter(|_| !pointer.is_empty()).map(|step| format!("/{step}")) {
        // A document that is split into files often has a reference on the way, such as for all of its schemas.
        while value.pointer(&step).is_none() {
            let further = value["$ref"].as_str().ok_or(ReferenceError::NoTarget)?;
            *hops += 1;
            if *hops > MOST_REFERENCE_HOPS {
                return Err(ReferenceError::Circular.into());
            }
            (position, found, value) = locate(files, position, further, hops)?;
        }
        value = value.pointer(&step).ok_or(ReferenceError::NoTarget)?;
        found += &step;
    }
    Ok((position, found, value))
}

/// A reference with no query, user name or password.
fn without_secrets(reference: &str) -> String {
    let plain = reference.split('?').next().unwrap_or_default();
    let Ok(mut url) = url::Url::parse(plain) else { return plain.to_owned() };
    // These fail only for a URL that can have neither.
    _ = (url.set_username(""), url.set_password(None));
    url.into()
}
