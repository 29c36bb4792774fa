//! A document's values, in a fifth of the memory that `serde_json::Value` would take. They are read in the same way.

use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use serde_json::{Number, Value};
use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::ops::Index;
use std::rc::Rc;

/// An object with more members than this gets a hash table.
const MOST_SEARCHED: usize = 32;
/// What an allocation costs besides its contents.
const BLOCK_BYTES: usize = 16;

pub type Members = IndexMap<Rc<str>, Node>;

#[derive(Clone, Default)]
pub enum Node {
    #[default]
    Null,
    Bool(bool),
    Number(Rc<Number>),
    String(Rc<str>),
    Array(Rc<[Node]>),
    Object(Rc<[(Rc<str>, Node)]>),
    LargeObject(Rc<Members>),
}

impl Node {
    pub fn object(members: Members) -> Self {
        match members.len() {
            ..=MOST_SEARCHED => Self::Object(members.into_iter().collect()),
            _ => Self::LargeObject(members.into()),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_string(&self) -> bool {
        self.as_str().is_some()
    }

    pub fn is_array(&self) -> bool {
        matches!(self, Self::Array(_))
    }

    pub fn is_object(&self) -> bool {
        matches!(self, Self::Object(_) | Self::LargeObject(_))
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// Empty for anything but an array.
    pub fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    /// Empty for anything but an object.
    pub fn members(&self) -> impl Iterator<Item = (&Rc<str>, &Self)> {
        let small = if let Self::Object(members) = self { &members[..] } else { &[] };
        let large = if let Self::LargeObject(members) = self { members.as_slice() } else { Default::default() };
        small.iter().map(|(key, member)| (key, member)).chain(large)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Object(members) => members.iter().find(|(name, _)| **name == *key).map(|(_, member)| member),
            Self::LargeObject(members) => members.get(key),
            _ => None,
        }
    }

    /// Each of these two first copies what is shared.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        match self {
            Self::Array(items) => Rc::make_mut(items).get_mut(key.parse::<usize>().ok()?),
            Self::Object(members) => Rc::make_mut(members).iter_mut().find(|it| *it.0 == *key).map(|it| &mut it.1),
            Self::LargeObject(members) => Rc::make_mut(members).get_mut(key),
            _ => None,
        }
    }

    pub fn change_children(&mut self, change: &mut dyn FnMut(&mut Self)) {
        match self {
            Self::Array(items) => Rc::make_mut(items).iter_mut().for_each(change),
            Self::Object(members) => Rc::make_mut(members).iter_mut().for_each(|(_, member)| change(member)),
            Self::LargeObject(members) => Rc::make_mut(members).values_mut().for_each(change),
            _ => {}
        }
    }

    /// What a JSON pointer names.
    pub fn pointer(&self, pointer: &str) -> Option<&Self> {
        steps(pointer)?
            .try_fold(self, |node, step| node.get(&step).or_else(|| node.items().get(step.parse::<usize>().ok()?)))
    }

    pub fn pointer_mut(&mut self, pointer: &str) -> Option<&mut Self> {
        steps(pointer)?.try_fold(self, |node, step| node.get_mut(&step))
    }

    pub fn to_value(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }

    /// Whether it holds no object, at any depth.
    fn is_flat(&self) -> bool {
        let is_scalar = |node: &Self| !node.is_object() && !node.is_array();
        self.items().iter().all(is_scalar) && self.members().all(|(_, it)| !it.is_object() && it.is_flat())
    }
}

fn steps(pointer: &str) -> Option<impl Iterator<Item = String>> {
    let mut steps = pointer.split('/');
    (steps.next() == Some("")).then(|| steps.map(|step| step.replace("~1", "/").replace("~0", "~")))
}

impl Index<&str> for Node {
    type Output = Self;

    fn index(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&Self::Null)
    }
}

impl Index<usize> for Node {
    type Output = Self;

    fn index(&self, position: usize) -> &Self {
        self.items().get(position).unwrap_or(&Self::Null)
    }
}

/// The order of members does not count.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.to_value() == other.to_value()
    }
}

impl PartialEq<bool> for Node {
    fn eq(&self, other: &bool) -> bool {
        self.as_bool() == Some(*other)
    }
}

impl PartialEq<str> for Node {
    fn eq(&self, other: &str) -> bool {
        self.as_str() == Some(other)
    }
}

impl PartialEq<&str> for Node {
    fn eq(&self, other: &&str) -> bool {
        self == *other
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => value.serialize(serializer),
            Self::Number(number) => number.serialize(serializer),
            Self::String(text) => text.serialize(serializer),
            Self::Array(items) => items.serialize(serializer),
            Self::Object(_) | Self::LargeObject(_) => serializer.collect_map(self.members()),
        }
    }
}

/// A node whose parts have been interned, so that the same parts have the same addresses.
struct Interned(Node);

impl Interned {
    fn addresses(&self) -> impl Iterator<Item = usize> {
        let of = |node: &Node| match node {
            Node::Null => 0,
            Node::Bool(value) => 1 + usize::from(*value),
            Node::Number(it) => Rc::as_ptr(it).addr(),
            Node::String(it) => Rc::as_ptr(it).addr(),
            Node::Array(it) => Rc::as_ptr(it).addr(),
            Node::Object(it) => Rc::as_ptr(it).addr(),
            Node::LargeObject(it) => Rc::as_ptr(it).addr(),
        };
        let members = self.0.members().flat_map(move |(key, member)| [Rc::as_ptr(key).addr(), of(member)]);
        self.0.items().iter().map(of).chain(members)
    }
}

impl PartialEq for Interned {
    fn eq(&self, other: &Self) -> bool {
        self.0.is_array() == other.0.is_array() && self.addresses().eq(other.addresses())
    }
}

impl Eq for Interned {}

impl Hash for Interned {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.addresses().for_each(|address| hasher.write_usize(address));
    }
}

/// Makes one file's nodes, and shares those that are equal. Documents repeat themselves a lot.
#[derive(Default)]
pub struct Interner {
    strings: HashSet<Rc<str>>,
    numbers: HashSet<Rc<Number>>,
    /// Only flat ones. A schema inside another is told from its like by its address.
    collections: HashSet<Interned>,
    /// About how much memory its nodes take.
    pub bytes: usize,
}

impl Interner {
    pub fn has_string(&self, text: &str) -> bool {
        self.strings.contains(text)
    }

    pub fn string(&mut self, text: &str) -> Rc<str> {
        self.strings.get(text).cloned().unwrap_or_else(|| {
            let new: Rc<str> = text.into();
            self.bytes += BLOCK_BYTES + text.len();
            self.strings.insert(new.clone());
            new
        })
    }

    pub fn number(&mut self, number: Number) -> Node {
        Node::Number(self.numbers.get(&number).cloned().unwrap_or_else(|| {
            let new = Rc::new(number);
            self.bytes += BLOCK_BYTES + size_of::<Number>();
            self.numbers.insert(new.clone());
            new
        }))
    }

    pub fn array(&mut self, items: Vec<Node>) -> Node {
        self.collection(size_of_val(&items[..]), Node::Array(items.into()))
    }

    pub fn object(&mut self, members: Members) -> Node {
        self.collection(members.len() * size_of::<(Rc<str>, Node)>(), Node::object(members))
    }

    fn collection(&mut self, bytes: usize, node: Node) -> Node {
        if node.is_flat() {
            let new = Interned(node.clone());
            if let Some(Interned(known)) = self.collections.get(&new) {
                return known.clone();
            }
            self.collections.insert(new);
        }
        self.bytes += BLOCK_BYTES + bytes;
        node
    }
}

#[cfg(test)]
mod tests {
    use super::super::yaml;
    use serde_json::json;

    #[test]
    fn sharing_keeps_values_apart_that_only_look_alike() {
        let many: serde_json::Map<_, _> = (0..40).map(|n| (format!("k{n}"), json!(n))).collect();
        let value = json!([{}, [], ["a", "b"], { "a": "b" }, { "x": 1, "y": 2 }, { "y": 2, "x": 1 }, [1], [1.0], many]);
        assert_eq!(yaml::parse(&value.to_string()).unwrap().to_string(), value.to_string());
    }
}
