//! Which charts a set of records gets, and what is in each.

mod hosts;
mod latency;
mod metrics;
mod series;
mod speed_and_cpu;
mod sweep;
mod timeline;
mod toll_parts;
mod tune;
mod zones;

pub use series::record_names;

use super::drawing::Chart;
use crate::record::Record;

/// The one that says most about these records comes first.
pub fn of_records(records: &[Record]) -> Vec<Chart> {
    let mut all = series::of_records(records);
    let swept_option = sweep::widest_option(&all);
    series::assign_styles(&mut all, swept_option);
    let measured = series::measured(&all);
    let mut charts = vec![zones::by_position(&all), zones::seeks(&all), tune::candidates(records)];
    charts.extend(sweep::charts(&measured));
    charts.extend([
        speed_and_cpu::by_case(&measured),
        speed_and_cpu::scatter(&measured),
        hosts::chart(&measured),
        toll_parts::chart(&measured),
        latency::chart(&measured),
        timeline::chart(&measured),
    ]);
    charts.into_iter().flatten().collect()
}
