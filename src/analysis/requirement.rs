//! Holds the conditions of `--require` against the cases.

use serde_json::Value;

use crate::plan::Requirement;
use crate::record::{Case, Judgement, LeftOutFigure, Record, Status, Subcommand, Summary};

/// A condition binds the cases that have its figure; if none has, all of them fail it.
pub fn judge(record: &Record) -> Vec<Judgement> {
    let requirements =
        record.settings.require.iter().filter_map(|text| text.parse::<Requirement>().ok());
    let judge_one = |requirement: Requirement| {
        // Beside a case that flushes as it goes, the others' closing flush is not what was meant.
        let only_often =
            requirement.path[0] == "flush" && record.cases.iter().any(Case::flushes_often);
        let bound = record.summarised().filter(|(_, case, _)| !only_often || case.flushes_often());
        let mut judgements: Vec<_> =
            bound.map(|(case, _, summary)| judgement(&requirement, case, summary)).collect();
        if judgements.iter().any(|judgement| judgement.value.is_some()) {
            // A figure that was left out is unknown, and so meets no condition.
            let is_left_out = |case: usize| {
                let summary = record.cases[case].summary.as_ref();
                summary
                    .zip(figure_of(&requirement))
                    .is_some_and(|(summary, figure)| summary.lacks(figure))
            };
            judgements.retain(|judgement| judgement.value.is_some() || is_left_out(judgement.case));
        }
        // A case that was asked for and never ran must not let a gate pass.
        let skipped = record.cases.iter().enumerate().filter(|(_, case)| {
            case.status == Status::Skipped && record.settings.subcommand == Subcommand::Run
        });
        let unmet = |(case, _)| Judgement {
            condition: requirement.text.clone(),
            case,
            value: None,
            met: false,
            close: false,
        };
        judgements.extend(skipped.map(unmet));
        judgements
    };
    requirements.flat_map(judge_one).collect()
}

fn figure_of(requirement: &Requirement) -> Option<LeftOutFigure> {
    match requirement.path[0].as_str() {
        "cpu" => Some(LeftOutFigure::Cpu),
        "seconds_until_on_disk" => Some(LeftOutFigure::UntilOnDisk),
        "flushes_per_run" => Some(LeftOutFigure::Flushes),
        "bytes" | "bytes_per_second" | "read_bytes_per_run" | "written_bytes_per_run" => {
            Some(LeftOutFigure::Bytes)
        }
        _ => None,
    }
}

fn judgement(requirement: &Requirement, case: usize, summary: &Summary) -> Judgement {
    let summary = match &requirement.job {
        Some(name) => {
            serde_json::to_value(summary.jobs.iter().find(|job| job.name.to_lowercase() == *name))
        }
        None => serde_json::to_value(summary),
    };
    let summary = summary.unwrap_or_default();
    let pointer = format!("/{}", requirement.path.join("/"));
    let number =
        |ending: &str| summary.pointer(&format!("{pointer}{ending}")).and_then(Value::as_f64);
    let value = number("").or(number("/mean"));
    let end = |end: &str| number(&format!("/{end}")).or(number(&format!("_estimate/{end}")));
    Judgement {
        condition: requirement.text.clone(),
        case,
        value,
        met: value.is_some_and(|value| requirement.relation.holds(value, requirement.threshold)),
        close: end("low")
            .zip(end("high"))
            .is_some_and(|(low, high)| (low..=high).contains(&requirement.threshold)),
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::analyse;
    use crate::analysis::testing::{case, record, trial};

    #[test]
    fn a_condition_is_judged_on_the_mean_and_a_missing_figure_fails() {
        let mut record =
            record(vec![case("mode", "direct", vec![trial(1, 990, 0.5), trial(2, 1030, 0.5)])]);
        let conditions =
            ["iops>1k", "iops>=2k", "cores<0.6", "p99<2ms", "p99<0.5ms", "flush.p99<1s"];
        record.settings.require = conditions.map(String::from).into();
        analyse(&mut record);
        let met: Vec<_> = record.requirements.iter().map(|judgement| judgement.met).collect();
        assert_eq!(met, [true, false, true, true, false, false]);
        assert_eq!(
            (record.requirements[0].value, record.requirements[0].close),
            (Some(1010.0), true)
        );
        assert_eq!((record.requirements[5].value, record.requirements[1].close), (None, false));
    }
}
