//! Where two trees differ.

use super::node::{ConfigNode, Data};
use super::value::{parse_number, parse_span};

/// A value that was changed, added or removed.
pub(crate) struct Difference<'a> {
    pub path: Vec<String>,
    pub before: Option<&'a ConfigNode>,
    pub after: Option<&'a ConfigNode>,
}

pub(crate) fn between<'a>(before: &'a ConfigNode, after: &'a ConfigNode) -> Vec<Difference<'a>> {
    match (&before.data, &after.data) {
        (Data::List(before), Data::List(after)) => between_lists(before, after),
        (Data::Table(old), Data::Table(new)) => {
            let keys = old.iter().chain(new.iter().filter(|entry| before.get(&entry.key).is_none())).map(|it| &it.key);
            keys.flat_map(|key| below(key.clone(), before.get(key), after.get(key))).collect()
        }
        _ if before.is_same_scalar(after) => Vec::new(),
        _ => vec![Difference { path: Vec::new(), before: Some(before), after: Some(after) }],
    }
}

pub(crate) fn between_lists<'a>(before: &'a [ConfigNode], after: &'a [ConfigNode]) -> Vec<Difference<'a>> {
    (0..before.len().max(after.len())).flat_map(|nth| below(nth.to_string(), before.get(nth), after.get(nth))).collect()
}

fn below<'a>(key: String, before: Option<&'a ConfigNode>, after: Option<&'a ConfigNode>) -> Vec<Difference<'a>> {
    let mut differences = match before.zip(after) {
        Some((before, after)) => between(before, after),
        None => vec![Difference { path: Vec::new(), before, after }],
    };
    differences.iter_mut().for_each(|difference| difference.path.insert(0, key.clone()));
    differences
}

impl ConfigNode {
    /// Whether two single values mean the same, as `0.6` and `"60%"` or `"300s"` and `"5m"` do.
    pub fn is_same_scalar(&self, other: &Self) -> bool {
        let is_scalar = |node: &Self| !matches!(node.data, Data::List(_) | Data::Table(_));
        is_scalar(self) && is_scalar(other) && {
            let [ours, theirs] = [self, other].map(Self::spelled);
            ours == theirs
                || parse_number(&ours).is_some_and(|it| Some(it) == parse_number(&theirs))
                || parse_span(&ours).is_some_and(|it| Some(it) == parse_span(&theirs))
        }
    }
}
