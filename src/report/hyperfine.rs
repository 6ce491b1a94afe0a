//! A comparison of commands, in the shapes of hyperfine's exports.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::document::printable;
use crate::analysis::{RunTimes, run_times};
use crate::plan::compare::CommandCase;
use crate::plan::words;
use crate::record::{Analysed, Summary};

words!(TimeUnit { Microsecond = "microsecond", Millisecond = "millisecond", Second = "second", });

/// What the exports need beyond the record, which has no command's arguments.
#[derive(Clone)]
pub struct Export {
    pub commands: Vec<CommandCase>,
    pub time_unit: Option<TimeUnit>,
    pub is_sorted_by_time: bool,
}

#[derive(Serialize)]
struct Entry<'a> {
    command: &'a str,
    #[serde(flatten)]
    times: RunTimes,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    parameters: BTreeMap<&'a str, &'a str>,
    iotoll: &'a Summary,
    #[serde(skip)]
    case: usize,
}

impl Export {
    /// Returns each command as typed, with the parameters that tell it from its namesakes.
    pub fn names(&self) -> Vec<String> {
        let counts = self.commands.iter().map(|command| &command.typed).counts();
        let name = |command: &CommandCase| {
            let values =
                command.parameters().map(|(name, value)| format!("{name} = {value}")).join(", ");
            match counts[&command.typed] > 1 && !values.is_empty() {
                true => format!("{} ({values})", command.typed),
                false => command.typed.clone(),
            }
        };
        self.commands.iter().map(name).collect()
    }

    fn entries<'a>(&'a self, record: &'a Analysed) -> Vec<Entry<'a>> {
        let whole = record.summarised().filter(|(_, case, _)| !case.was_cut_short());
        let entries = whole.map(|(index, case, summary)| Entry {
            command: &self.commands[index].typed,
            times: run_times(case, summary),
            parameters: self.commands[index].parameters().collect(),
            iotoll: summary,
            case: index,
        });
        entries.collect()
    }

    pub fn json(&self, record: &Analysed) -> String {
        let document = BTreeMap::from([("results", self.entries(record))]);
        serde_json::to_string_pretty(&document).expect("results have only string keys") + "\n"
    }

    pub fn csv(&self, record: &Analysed) -> String {
        let entries = self.entries(record);
        let names = entries.iter().flat_map(|entry| entry.parameters.keys()).unique().collect_vec();
        let titles = ["command", "mean", "stddev", "median", "user", "system", "min", "max"]
            .map(str::to_owned);
        let titles = titles.into_iter().chain(names.iter().map(|name| format!("parameter_{name}")));
        let row = |Entry { command, times, parameters, .. }: &Entry| {
            let RunTimes { mean, stddev, median, user, system, min, max, .. } = *times;
            let figures = [mean, stddev.unwrap_or(0.0), median, user, system, min, max];
            let values =
                names.iter().map(|name| parameters.get(*name).copied().unwrap_or("").to_owned());
            let cells =
                [(*command).to_owned()].into_iter().chain(figures.map(|one| one.to_string()));
            cells.chain(values).collect_vec()
        };
        let mut writer = csv::Writer::from_writer(Vec::new());
        for cells in [titles.collect()].into_iter().chain(entries.iter().map(row)) {
            writer.write_record(cells).expect("the rows are equally long");
        }
        String::from_utf8_lossy(&writer.into_inner().expect("memory takes any write")).into_owned()
    }

    pub fn markdown(&self, record: &Analysed) -> String {
        let (mut entries, names) = (self.entries(record), self.names());
        let is_long = entries.first().is_some_and(|entry| entry.times.mean >= 1.0);
        let usual_unit = if is_long { TimeUnit::Second } else { TimeUnit::Millisecond };
        let (unit, scale, decimals) = match self.time_unit.unwrap_or(usual_unit) {
            TimeUnit::Microsecond => ("µs", 1e6, 1),
            TimeUnit::Millisecond => ("ms", 1e3, 1),
            TimeUnit::Second => ("s", 1.0, 3),
        };
        if self.is_sorted_by_time {
            entries.sort_by(|a, b| a.times.mean.total_cmp(&b.times.mean));
        }
        let fastest = entries.iter().min_by(|a, b| a.times.mean.total_cmp(&b.times.mean));
        let time = |seconds: f64| format!("{:.decimals$}", seconds * scale);
        let rows = entries.iter().filter_map(|Entry { times, case, .. }| {
            let fastest = fastest?;
            let (ratio, spread) = times.over(&fastest.times);
            let spread =
                spread.filter(|_| *case != fastest.case).map(|spread| format!(" ± {spread:.2}"));
            let deviation = times.stddev.map(|seconds| format!(" ± {}", time(seconds)));
            let [deviation, spread] = [deviation, spread].map(Option::unwrap_or_default);
            let [mean, min, max] = [times.mean, times.min, times.max].map(time);
            let name = code_span(&names[*case]);
            Some(format!("| {name} | {mean}{deviation} | {min} | {max} | {ratio:.2}{spread} |\n"))
        });
        let titles =
            format!("| Command | Mean [{unit}] | Min [{unit}] | Max [{unit}] | Relative |");
        format!("{titles}\n|:---|---:|---:|---:|---:|\n{}", rows.collect::<String>())
    }
}

/// The fence is longer than any in the text, so that nothing in it is taken for markup.
fn code_span(text: &str) -> String {
    let text = printable(text).replace('|', r"\|");
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, gap) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{gap}{text}{gap}{fence}")
}
