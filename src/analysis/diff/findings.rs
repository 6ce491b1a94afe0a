//! The findings of the records, repeated for the cases that are compared.

use super::Side;
use super::matching::Group;
use crate::record::Finding;

/// One for each code on each side, in the words of the first record that has it.
pub fn repeated(matched: &[&Group]) -> Vec<Finding> {
    let mut repeated: Vec<(Side, Finding)> = Vec::new();
    for (index, group) in matched.iter().enumerate() {
        for member in group.measured().concat() {
            let is_member = |case: &usize| std::ptr::eq(&member.record.cases[*case], member.case);
            for finding in
                member.record.findings.iter().filter(|one| one.cases.iter().any(is_member))
            {
                let is_alike = |(side, known): &&mut (Side, Finding)| {
                    *side == member.side && known.code == finding.code
                };
                match repeated.iter_mut().find(is_alike) {
                    Some((_, known)) if known.cases.contains(&index) => {}
                    Some((_, known)) => known.cases.push(index),
                    None => {
                        let message = format!("In {}: {}", member.side.name(), finding.message);
                        repeated.push((
                            member.side,
                            Finding { cases: vec![index], message, ..finding.clone() },
                        ));
                    }
                }
            }
        }
    }
    repeated.into_iter().map(|(_, finding)| finding).collect()
}
