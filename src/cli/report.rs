//! `iotoll report`.

use std::path::PathBuf;

use clap::Args;
use schemars::generate::SchemaSettings;

use super::common_flags::AnalysisFlags;
use super::console::print_raw;
use super::output::Formats;
use super::{Status, requirements};
use crate::analysis;
use crate::failure::Result;
use crate::record::{Analysed, Record};

/// Show saved records again, or put new questions to them
#[derive(Args)]
#[command(after_help = "Examples:
  iotoll report run.json --long
  iotoll report before.json after.json --html both.html
  iotoll report run.json --project 7GB/s --require 'p99<1ms'")]
pub struct Arguments {
    /// Files saved with --json; - is standard input
    #[arg(value_name = "RECORD", required_unless_present = "schema")]
    records: Vec<PathBuf>,
    /// Print the JSON Schema of a record, and nothing else
    #[arg(long, exclusive = true)]
    schema: bool,
    #[command(flatten)]
    verdicts: AnalysisFlags,
    #[command(flatten)]
    formats: Formats,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    if arguments.schema {
        return print_raw(&schema()).map(|_| 0);
    }
    let destinations = arguments.formats.check(&[])?.keeping_records();
    destinations.protect_inputs(&arguments.records)?;
    let mut records: Vec<_> = Record::load_all(&arguments.records)?.into_iter().flatten().collect();
    for record in &mut records {
        arguments.verdicts.apply_to(&mut record.settings);
    }
    let records = Vec::from_iter(records.iter().map(analysis::analyse));
    requirements::check_named_in(&arguments.verdicts.require, &records)?;
    destinations.check_sampled(records.iter().any(|record| record.settings.why))?;
    destinations.deliver(&records)?;
    // The conditions that a record was made with are shown, but only new ones decide the status.
    if arguments.verdicts.require.is_empty() {
        return Ok(0);
    }
    records.iter().map(requirements::check_met).find(Result::is_err).unwrap_or(Ok(0))
}

/// Describes a record as it is written, with all that is derived; reading needs less.
fn schema() -> String {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    format!("{:#}\n", generator.into_root_schema_for::<Analysed>().to_value())
}
