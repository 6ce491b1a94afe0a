//! Groups the cases of a record that are alternatives to each other.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::plan::JOB_SETTING;
use crate::plan::compare::COMMAND_SETTING;
use crate::record::{Analysed, AnalysedCase, Subcommand};

pub const RATE_SETTING: &str = "rate";

/// Cases that differ in `setting` alone, the baseline first.
pub struct Family<'a> {
    pub setting: &'a str,
    pub cases: Vec<usize>,
}

pub fn families<'a>(record: &'a Analysed) -> Vec<Family<'a>> {
    let settings: BTreeSet<&str> =
        record.cases.iter().flat_map(|case| case.variant.keys()).map(String::as_str).collect();
    let is_compared = |setting: &&str| match *setting {
        JOB_SETTING => false,
        // Nobody chooses between reading and writing, but a map shows where a drive writes slowly.
        "op" => record.settings.subcommand == Subcommand::Zones,
        _ => !record.is_survey() || ["mode", "pages"].contains(setting),
    };
    let mut families = Vec::new();
    for setting in settings.into_iter().filter(is_compared) {
        // A survey's row that leaves the pages to their default names none.
        let has_setting = |case: &AnalysedCase| {
            case.variant.contains_key(setting) || (setting == "pages" && !case.variant.is_empty())
        };
        let mut by_rest = BTreeMap::<Vec<_>, Vec<usize>>::new();
        for (index, case, _) in record.summarised().filter(|(_, case, _)| has_setting(case)) {
            let rest = case.variant.iter().filter(|(other, _)| *other != setting).collect();
            by_rest.entry(rest).or_default().push(index);
        }
        let groups = by_rest.into_values().filter(|cases| cases.len() > 1);
        families.extend(groups.map(|cases| Family { setting, cases }));
    }
    families.sort_by(|a, b| a.cases.cmp(&b.cases));
    families
}

/// The groups of cases among which a user chooses, each with its baseline first. They are the
/// targets or the commands at the same settings, or failing those all the cases.
pub fn rivals(record: &Analysed) -> Vec<Vec<usize>> {
    let families = families(record).into_iter();
    let choices = families.filter(|family| [COMMAND_SETTING, "target"].contains(&family.setting));
    let mut groups = choices.map(|family| family.cases).collect_vec();
    // The command of `--reference` comes first and has no parameters, so it belongs in every group.
    if let [first, second, ..] = &record.cases[..]
        && record.settings.subcommand == Subcommand::Compare
        && first.variant.len() < second.variant.len()
        && first.summary.is_some()
    {
        groups.iter_mut().for_each(|group| group.insert(0, 0));
    }
    if groups.is_empty() {
        groups.push(record.summarised().map(|(index, ..)| index).collect());
    }
    groups
}
