//! YAML as JSON values that remember their lines.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{NonFiniteFloatPolicy, Spanned, UserMessageFormatter};

use super::{ManifestError, Origin};

const MOST_DEPTH: usize = 64;
const MOST_VALUES: usize = 4_000_000;
const MOST_TEXT: usize = 64 << 20;
/// What aliases may make of each byte, so that memory stays in proportion to the input.
const VALUES_PER_BYTE: usize = 16;
const TEXT_PER_BYTE: usize = 256;
/// The dots and brackets of a key that are looked past when its line is wanted.
const MOST_KEY_PARTS: usize = 32;

/// The line of a value, and those of its parts by key or position.
#[derive(Clone, Debug, Default)]
pub(super) struct Lines {
    pub line: u64,
    /// Where the value itself starts, which for a block of text is below its key.
    pub content: u64,
    /// A list's items have no key and keep their order. A map's fields are sorted by key.
    pub parts: Vec<(String, Lines)>,
}

/// A value and the lines of its parts.
struct Tree(Value, Vec<(String, Lines)>);

/// The documents of a text. `null` in a map counts as absent, as it does for the API server.
pub(super) fn parse(text: &str, file: &Origin) -> Result<Vec<(Value, Lines)>, ManifestError> {
    let most_values = MOST_VALUES.min(VALUES_PER_BYTE * (text.len() + 64));
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MOST_DEPTH,
            max_nodes: most_values,
            max_events: 3 * most_values,
            max_total_scalar_bytes: MOST_TEXT.min(TEXT_PER_BYTE * (text.len() + 64)),
            max_aliases: MOST_VALUES,
            max_anchors: MOST_VALUES,
            max_documents: MOST_VALUES,
            enforce_alias_anchor_ratio: false,
        },
        emit_comments: false,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        with_snippet: false,
    };
    let documents = serde_saphyr::from_multiple_with_options::<Spanned<Tree>>(text, options);
    let documents = documents.map_err(|error| describe(&error, file, most_values))?;
    Ok(documents.into_iter().map(split).collect())
}

fn describe(error: &serde_saphyr::Error, file: &Origin, most_values: usize) -> ManifestError {
    let origin = error.location().map_or(file.clone(), |location| file.at(location.line()));
    match error.budget_breach() {
        Some(BudgetBreach::Depth { .. }) => {
            origin.error(format!("values are nested more than {MOST_DEPTH} deep"))
        }
        Some(BudgetBreach::Nodes { .. } | BudgetBreach::Events { .. }) => {
            origin.error(format!("the file has more than {most_values} values, aliases expanded"))
        }
        _ => origin.error(error.render_with_formatter(&UserMessageFormatter)),
    }
}

fn split(tree: Spanned<Tree>) -> (Value, Lines) {
    let Tree(value, parts) = tree.value;
    let line = tree.referenced.line();
    (value, Lines { line, content: line, parts })
}

impl Lines {
    /// The lines of the longest part of a path such as `spec.tasks[0].name` that exists.
    pub fn find(&self, path: &str) -> &Self {
        let path = path.trim_start_matches(['.', '[', ']']);
        let ends = path.match_indices(['.', '[', ']']).map(|(at, _)| at).chain([path.len()]);
        let below =
            ends.take(MOST_KEY_PARTS).filter_map(|end| Some((self.part(&path[..end])?, end)));
        below.last().map_or(self, |(lines, end)| lines.find(&path[end..]))
    }

    fn part(&self, step: &str) -> Option<&Self> {
        let is_list = self.parts.last()?.0.is_empty();
        let at = match is_list {
            true => step.parse().ok()?,
            false if step.is_empty() => return None,
            false => self.parts.binary_search_by(|(key, _)| key.as_str().cmp(step)).ok()?,
        };
        self.parts.get(at).map(|(_, lines)| lines)
    }

    /// Moves every line to its place in the file that holds this text as a value.
    pub fn relocate(&mut self, place: &impl Fn(u64) -> u64) {
        (self.line, self.content) = (place(self.line), place(self.content));
        for (_, lines) in &mut self.parts {
            lines.relocate(place);
        }
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Builder)
    }
}

struct Builder;

macro_rules! scalars {
    ($($method:ident($type:ty);)*) => {$(
        fn $method<E>(self, value: $type) -> Result<Tree, E> {
            Ok(Tree(value.into(), Vec::new()))
        }
    )*};
}

impl<'de> Visitor<'de> for Builder {
    type Value = Tree;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    scalars! {
        visit_bool(bool);
        visit_i64(i64);
        visit_u64(u64);
        visit_str(&str);
    }

    fn visit_f64<E>(self, value: f64) -> Result<Tree, E> {
        let value = if value.is_finite() { value.into() } else { value.to_string().into() };
        Ok(Tree(value, Vec::new()))
    }

    fn visit_unit<E>(self) -> Result<Tree, E> {
        Ok(Tree(Value::Null, Vec::new()))
    }

    fn visit_none<E>(self) -> Result<Tree, E> {
        Ok(Tree(Value::Null, Vec::new()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Tree, A::Error> {
        let (mut values, mut parts) = (Vec::new(), Vec::new());
        while let Some((value, lines)) = items.next_element()?.map(split) {
            parts.push((String::new(), lines));
            values.push(value);
        }
        Ok(Tree(values.into(), parts))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Tree, A::Error> {
        let (mut values, mut parts) = (serde_json::Map::new(), Vec::new());
        while let Some(key) = entries.next_key::<Spanned<String>>()? {
            let (value, lines) = split(entries.next_value()?);
            if !value.is_null() {
                parts.push((key.value.clone(), Lines { line: key.referenced.line(), ..lines }));
                values.insert(key.value, value);
            }
        }
        parts.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(Tree(values.into(), parts))
    }
}
