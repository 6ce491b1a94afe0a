//! Holds the conditions of `--require` against the cases.

use crate::record::{
    Analysed, AnalysedCase, Judgement, LeftOutFigure, Metric, Requests, Requirement, Status,
    Subcommand,
};

pub fn judge(record: &Analysed) -> Vec<Judgement> {
    let requirements = record.settings.require.iter().filter_map(|text| text.parse().ok());
    requirements.flat_map(|requirement| judge_one(record, &requirement)).collect()
}

/// A condition binds the cases that have its figure. If none has, all of them fail it.
fn judge_one(record: &Analysed, requirement: &Requirement) -> Vec<Judgement> {
    // Beside a case that flushes as it goes, the others' closing flush is not what was meant.
    let only_often = requirement.requests == Some(Requests::Flush)
        && record.cases.iter().any(|case| case.flushes_often());
    let is_meant = |case: &AnalysedCase| !only_often || case.flushes_often();
    let figure = |case: &AnalysedCase| requirement.figure(case.summary.as_ref()?);
    let none_has_it = !record.cases.iter().any(|case| is_meant(case) && figure(case).is_some());
    let is_bound = |case: &AnalysedCase| match &case.summary {
        // A figure that was left out is unknown, and so meets no condition.
        Some(summary) => {
            let is_left_out = left_out_as(requirement.metric).is_some_and(|one| summary.lacks(one));
            is_meant(case) && (none_has_it || is_left_out || figure(case).is_some())
        }
        // A case that was asked for and never ran must not let a gate pass.
        None => case.status == Status::Skipped && record.settings.subcommand == Subcommand::Run,
    };
    let judgement = |(index, case)| {
        let figure = figure(case);
        let interval = figure.and_then(|figure| figure.interval());
        Judgement {
            condition: requirement.text.clone(),
            case: index,
            metric: requirement.metric,
            value: figure.map(|figure| figure.mean),
            met: figure.is_some_and(|figure| requirement.is_met_by(figure.mean)),
            close: interval
                .is_some_and(|(low, high)| (low..=high).contains(&requirement.threshold)),
        }
    };
    record.cases.iter().enumerate().filter(|(_, case)| is_bound(case)).map(judgement).collect()
}

fn left_out_as(metric: Metric) -> Option<LeftOutFigure> {
    use Metric::{Bytes, BytesPerSecond, Flushes, ReadBytes, UntilOnDisk, WrittenBytes};
    match metric {
        UntilOnDisk => Some(LeftOutFigure::UntilOnDisk),
        Flushes => Some(LeftOutFigure::Flushes),
        Bytes | BytesPerSecond | ReadBytes | WrittenBytes => Some(LeftOutFigure::Bytes),
        _ => metric.path().starts_with("cpu.").then_some(LeftOutFigure::Cpu),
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
        let record = analyse(&record);
        let met: Vec<_> = record.requirements.iter().map(|judgement| judgement.met).collect();
        assert_eq!(met, [true, false, true, true, false, false]);
        assert_eq!(
            (record.requirements[0].value, record.requirements[0].close),
            (Some(1010.0), true)
        );
        assert_eq!((record.requirements[5].value, record.requirements[1].close), (None, false));
    }
}
