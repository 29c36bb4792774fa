//! Scores each tool for the words of a query.

use super::terms::{Term, Vocabulary};
use crate::catalog::Tool;
use crate::catalog::index::{Index, NAME_WEIGHT};
use serde_json::Value;
use std::rc::Rc;

/// Each of these is relative to a word in the description of a tool that is not deprecated.
const DETAIL_WEIGHT: f64 = 0.5;
const NAME_ALONE_WEIGHT: f64 = 0.5;
const RELATED_WEIGHT: f64 = 0.6;
const DEPRECATED_WEIGHT: f64 = 0.5;
/// How many of one parameter's choices and fields are indexed.
const MOST_INNER_NAMES: usize = 32;

#[derive(Clone, Copy, Default)]
pub struct Score {
    pub total: f64,
    /// A bit for each term that the tool's name has.
    pub terms_in_name: u64,
}

pub struct Scorer {
    texts: Index,
    /// Scored again by themselves, so that a long description does not count against a name that fits.
    names: Index,
    vocabulary: Vocabulary,
    weights: Vec<f64>,
}

impl Scorer {
    pub fn new(tools: &[Rc<Tool>]) -> Self {
        let texts = Index::new(tools.iter().map(|tool| parts_of(tool)));
        Self {
            names: Index::new(tools.iter().map(|tool| vec![(&*tool.name, 1.0)])),
            vocabulary: Vocabulary::new(&texts),
            weights: tools.iter().map(|tool| if tool.spec.is_deprecated() { DEPRECATED_WEIGHT } else { 1.0 }).collect(),
            texts,
        }
    }

    /// Each tool's score, and the words that added to none.
    pub fn scores(&self, query: &str) -> (Vec<Score>, Vec<String>) {
        let (mut scores, mut unmatched) = (vec![Score::default(); self.weights.len()], Vec::new());
        for (bit, term) in (0..u64::BITS).zip(self.vocabulary.terms(query, &self.texts)) {
            let [in_texts, in_names] = [&self.texts, &self.names].map(|index| term_scores(index, &term, scores.len()));
            for (position, score) in scores.iter_mut().enumerate() {
                score.total += self.weights[position] * (in_texts[position] + NAME_ALONE_WEIGHT * in_names[position]);
                score.terms_in_name |= u64::from(in_names[position] > 0.0) << bit;
            }
            if in_texts.iter().all(|score| *score == 0.0) {
                unmatched.push(term.word);
            }
        }
        (scores, unmatched)
    }
}

fn parts_of(tool: &Tool) -> Vec<(String, f64)> {
    let mut parts = vec![(&*tool.name, NAME_WEIGHT), (&tool.spec.description, 1.0)];
    let root = tool.spec.input_schema.as_ref().map(|schema| schema.read()).unwrap_or_default();
    for (name, schema) in properties(&root) {
        parts.extend([(name.as_str(), 1.0), (schema["description"].as_str().unwrap_or_default(), DETAIL_WEIGHT)]);
        let referenced = schema["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?));
        let schema = referenced.unwrap_or(schema);
        // An enum often names the jobs that one tool does, and an OpenAPI operation keeps its fields in `body`.
        let choices = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let fields = properties(schema).map(|(field, _)| field.as_str());
        parts.extend(choices.chain(fields).take(MOST_INNER_NAMES).map(|text| (text, 1.0)));
    }
    parts.into_iter().map(|(text, weight)| (text.to_owned(), weight)).collect()
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// For each tool, the best that the term's own stem or a related one scores.
fn term_scores(index: &Index, term: &Term, tools: usize) -> Vec<f64> {
    let mut scores = vec![0.0_f64; tools];
    let own = index.postings(&term.stem);
    let related = || term.related.iter().flat_map(|stem| index.postings(stem));
    // Related stems share one rarity, so that a rare one can't outweigh the word itself.
    let weight = RELATED_WEIGHT * index.rarity(own.len() + related().count());
    related().for_each(|&(position, strength)| scores[position] = scores[position].max(strength * weight));
    let weight = index.rarity(own.len());
    own.iter().for_each(|&(position, strength)| scores[position] = scores[position].max(strength * weight));
    scores
}
