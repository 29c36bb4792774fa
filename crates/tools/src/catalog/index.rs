//! BM25 over texts with weighted parts, such as a tool's name, description and parameters.

use super::words::stems;
use std::collections::HashMap;

/// The usual BM25 constants: how fast repeats stop counting, and how much length counts against a text.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
pub const NAME_WEIGHT: f64 = 4.0;
/// How much of a query is read.
pub const QUERY_BYTES: usize = 4_096;
pub const QUERY_WORDS: usize = 64;

pub struct Index {
    /// For each stem, the texts that have it and how strongly, from 0 to 1.
    postings: HashMap<String, Vec<(usize, f64)>>,
    texts: usize,
}

impl Index {
    pub fn new(texts: impl IntoIterator<Item = Vec<(impl AsRef<str>, f64)>>) -> Self {
        Self::tuned(texts, SATURATION, LENGTH_WEIGHT)
    }

    pub fn tuned(
        texts: impl IntoIterator<Item = Vec<(impl AsRef<str>, f64)>>,
        saturation: f64,
        length_weight: f64,
    ) -> Self {
        let (mut postings, mut lengths) = (HashMap::<String, Vec<(usize, f64)>>::new(), Vec::<f64>::new());
        for (position, words) in texts.into_iter().map(weighted_stems).enumerate() {
            lengths.push(words.values().sum());
            words.into_iter().for_each(|(word, count)| postings.entry(word).or_default().push((position, count)));
        }
        let mean_length = lengths.iter().sum::<f64>() / lengths.len() as f64;
        for (position, count) in postings.values_mut().flatten() {
            *count /= *count + saturation * (1.0 - length_weight + length_weight * lengths[*position] / mean_length);
        }
        Self { postings, texts: lengths.len() }
    }

    pub(super) fn stems(&self) -> impl Iterator<Item = &str> {
        self.postings.keys().map(String::as_str)
    }

    pub(super) fn postings(&self, stem: &str) -> &[(usize, f64)] {
        self.postings.get(stem).map_or(&[], Vec::as_slice)
    }

    /// The weight of a word that this many texts have.
    pub(super) fn rarity(&self, texts: usize) -> f64 {
        ((self.texts as f64 + 1.0) / (texts.min(self.texts) as f64 + 0.5)).ln()
    }

    pub fn rank(&self, query: &str) -> Vec<usize> {
        self.scores(query).into_iter().map(|(position, _)| position).collect()
    }

    /// Best first.
    pub fn scores(&self, query: &str) -> Vec<(usize, f64)> {
        let mut scores: HashMap<usize, f64> = HashMap::new();
        for stem in stems(belljar_base::text::head(query, QUERY_BYTES)).iter().take(QUERY_WORDS) {
            let found = self.postings(stem);
            let rarity = self.rarity(found.len());
            found.iter().for_each(|(position, strength)| *scores.entry(*position).or_default() += strength * rarity);
        }
        let mut ranking: Vec<_> = scores.into_iter().collect();
        ranking.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        ranking
    }
}

fn weighted_stems(parts: Vec<(impl AsRef<str>, f64)>) -> HashMap<String, f64> {
    let mut counts = HashMap::new();
    for (text, weight) in parts {
        stems(text.as_ref()).into_iter().for_each(|stem| *counts.entry(stem).or_default() += weight);
    }
    counts
}
