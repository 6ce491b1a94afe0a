//! Tells records apart where one output holds several.

use crate::record::Analysed;

/// A record goes by its `--label`, or failing that by its place on the command line.
pub fn record_names(records: &[Analysed]) -> Vec<String> {
    let name = |(record, number): (&Analysed, usize)| {
        let alike = records.iter().filter(|other| other.settings.label == record.settings.label);
        match &record.settings.label {
            Some(label) if alike.count() == 1 => label.clone(),
            Some(label) => format!("{label} {number}"),
            None => format!("record {number}"),
        }
    };
    records.iter().zip(1..).map(name).collect()
}
