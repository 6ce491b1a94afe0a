//! Joins, groups and deduplicates, always in the order given.

use std::collections::BTreeSet;

/// Joins the parts that are present.
pub fn joined(
    parts: impl IntoIterator<Item = impl Into<Option<String>>>,
    separator: &str,
) -> String {
    parts.into_iter().filter_map(Into::into).collect::<Vec<_>>().join(separator)
}

/// Joins the parts as `a, b and c`.
pub fn in_prose(parts: impl IntoIterator<Item = impl Into<Option<String>>>) -> String {
    let mut parts: Vec<String> = parts.into_iter().filter_map(Into::into).collect();
    let last = parts.pop();
    joined([non_empty(parts.join(", ")), last], " and ")
}

pub fn non_empty(text: String) -> Option<String> {
    if text.is_empty() { None } else { Some(text) }
}

pub fn distinct<T: Ord + Clone>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

/// Returns each key with the items that have it.
pub fn grouped<T, K: PartialEq>(
    items: impl IntoIterator<Item = T>,
    key_of: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let key = key_of(&item);
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, group)) => group.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}
