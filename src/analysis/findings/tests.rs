use std::collections::BTreeSet;

use super::*;
use crate::analysis::testing;
use crate::record::{ErrorCount, Trial};

fn analysed(trials: Vec<Trial>) -> Analysed<'static> {
    let cases = trials.into_iter().enumerate();
    let cases = cases.map(|(index, trial)| testing::case("bs", &index.to_string(), vec![trial]));
    let record = testing::record(cases.collect());
    testing::analysed(record)
}

#[test]
fn cases_with_one_cause_share_a_finding_that_quotes_the_worst_and_failures_come_first() {
    let lasting = |wall_seconds| Trial { wall_seconds, ..testing::trial(1, 1000, 0.0001) };
    let mut trials = Vec::from([0.007, 0.002, 1.0, 0.004].map(lasting));
    trials[3].hosts[0].workloads[0].errors = Some(ErrorCount { count: 1, first_number: 5 });
    let record = analysed(trials);
    assert_eq!((record.findings[0].code, record.findings[0].worst_case), ("io-errors", None));
    let short = record.findings.iter().filter(|one| one.code == "too-short");
    let short = short.exactly_one().unwrap();
    assert_eq!((&short.cases[..], short.worst_case), (&[0, 1, 3][..], Some(1)));
    assert_eq!(short.evidence["trial_seconds"], 0.002);
}

#[test]
fn the_manual_describes_every_code_and_no_other() {
    let manual = include_str!("../../../docs/findings.md");
    let cells = manual.lines().filter_map(|row| row.strip_prefix("| `")?.split_once("` |"));
    let described: BTreeSet<_> = cells.flat_map(|(codes, _)| codes.split("`, `")).collect();
    assert_eq!(described, Code::ALL.iter().map(|code| code.rule().word).collect());
}
