//! JSON Schema's own ways to name a schema, `$id` and `$anchor`, reduced to plain pointers.

use super::document::{pointer_step, reference_to};
use super::node::Node;
use percent_encoding::percent_decode_str;
use std::collections::HashMap;
use url::Url;

/// Each name and reference keeps a copy of its pointer and its base, so longer ones are passed over.
const MOST_BYTES: usize = 1024;

#[derive(Default)]
struct Names {
    /// From each `$id`, and each anchor under one, to its pointer.
    pointers: HashMap<Url, String>,
    anchors: HashMap<String, String>,
    /// Where each reference stands, and what it names.
    references: Vec<(String, Url)>,
}

/// Spells each reference that these names resolve within `file` as a pointer. Gives the pointers of its anchors.
pub fn resolve(file: &mut Node) -> HashMap<String, String> {
    let mut names = Names::default();
    if let Ok(base) = Url::parse("file:///") {
        names.collect(file, "", &base);
    }
    for (site, url) in &names.references {
        let Some(pointer) = names.find(url).filter(|pointer| file.pointer(pointer).is_some()) else { continue };
        if let Some(reference) = file.pointer_mut(site).and_then(|schema| schema.get_mut("$ref")) {
            *reference = Node::String(reference_to(&pointer).into());
        }
    }
    names.anchors
}

impl Names {
    /// It recurses only as deep as the file is nested.
    fn collect(&mut self, value: &Node, pointer: &str, base: &Url) {
        if pointer.len() + base.as_str().len() > MOST_BYTES {
            return;
        }
        let id = value["$id"].as_str();
        let mut own_base = id.filter(|id| !id.starts_with('#')).and_then(|id| base.join(id).ok());
        if let Some(own) = &mut own_base {
            own.set_fragment(None);
            self.pointers.insert(own.clone(), pointer.to_owned());
        }
        let base = own_base.as_ref().unwrap_or(base);
        let old_anchor = id.and_then(|id| id.strip_prefix('#')).filter(|name| !name.starts_with('/'));
        for anchor in [value["$anchor"].as_str(), value["$dynamicAnchor"].as_str(), old_anchor].into_iter().flatten() {
            self.pointers.extend(base.join(&format!("#{anchor}")).map(|url| (url, pointer.to_owned())));
            self.anchors.entry(anchor.to_owned()).or_insert_with(|| pointer.to_owned());
        }
        let named = value["$ref"].as_str().and_then(|reference| base.join(reference).ok());
        self.references.extend(named.map(|url| (pointer.to_owned(), url)));

        let is_nested = |inner: &Node| inner.is_object() || inner.is_array();
        for (key, member) in value.members().filter(|(_, member)| is_nested(member)) {
            self.collect(member, &(pointer.to_owned() + &pointer_step(key)), base);
        }
        for (at, item) in value.items().iter().enumerate().filter(|(_, item)| is_nested(item)) {
            self.collect(item, &format!("{pointer}/{at}"), base);
        }
    }

    fn find(&self, url: &Url) -> Option<String> {
        let fragment = url.fragment().unwrap_or_default();
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return self.pointers.get(url).cloned();
        }
        let mut schema = url.clone();
        schema.set_fragment(None);
        Some(self.pointers.get(&schema)?.clone() + &percent_decode_str(fragment).decode_utf8_lossy())
    }
}
