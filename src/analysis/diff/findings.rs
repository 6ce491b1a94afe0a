//! Repeats the findings of the records for the cases that are compared.

use itertools::Itertools;

use super::matching::{Group, Member};
use crate::record::Finding;

/// Returns one finding for each code on each side, in the words of the first record that has it.
pub fn repeated(matched: &[&Group]) -> Vec<Finding> {
    let mut all = Vec::new();
    for (index, group) in matched.iter().enumerate() {
        for Member { side, record, case } in group.measured().concat() {
            let is_member = |at: &usize| std::ptr::eq(&record.cases[*at], case);
            let own = record.findings.iter().filter(|one| one.cases.iter().any(is_member));
            all.extend(own.map(|one| (side.name(), one, index)));
        }
    }
    let firsts = all.iter().unique_by(|(side, one, _)| (side, one.code));
    let repeat = |&(side, first, _): &(&str, &Finding, usize)| {
        let alike = all.iter().filter(|(other, one, _)| (*other, one.code) == (side, first.code));
        let cases = alike.map(|(.., index)| *index).dedup().collect();
        Finding {
            cases,
            worst_case: None,
            message: format!("In {side}: {}", first.message),
            ..first.clone()
        }
    };
    firsts.map(repeat).collect()
}
