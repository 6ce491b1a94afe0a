//! hyperfine's options of style, and its exports.

use std::path::PathBuf;

use anstream::ColorChoice;
use clap::{Args, ValueEnum};

use crate::cli::output::Destinations;
use crate::failure::{Failure, Result};
use crate::plan::compare::{CommandCase, numbered_apart};
use crate::report::hyperfine::{Export, TimeUnit};

#[derive(Args)]
#[command(
    next_help_heading = "hyperfine's outputs (these name the commands as typed, with their arguments)"
)]
pub struct Exports {
    /// Save hyperfine's JSON, with iotoll's figures under the key iotoll
    #[arg(long, value_name = "PATH")]
    export_json: Option<PathBuf>,
    /// Save hyperfine's CSV
    #[arg(long, value_name = "PATH")]
    export_csv: Option<PathBuf>,
    /// Save hyperfine's Markdown table
    #[arg(long, value_name = "PATH")]
    export_markdown: Option<PathBuf>,
    #[arg(long, hide = true)]
    export_asciidoc: Option<PathBuf>,
    #[arg(long, hide = true)]
    export_orgmode: Option<PathBuf>,
    /// That table's unit: microsecond, millisecond or second
    #[arg(short = 'u', long, value_name = "UNIT")]
    time_unit: Option<TimeUnit>,
    /// That table's order: command or mean-time
    #[arg(long, value_name = "ORDER", ignore_case = true, hide_possible_values = true)]
    sort: Option<Order>,
    /// basic, color, nocolor, full, or none for no report
    #[arg(long, value_name = "STYLE", ignore_case = true, hide_possible_values = true)]
    style: Option<Style>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Order {
    Auto,
    Command,
    MeanTime,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Style {
    Auto,
    Basic,
    Full,
    Nocolor,
    Color,
    None,
}

impl Exports {
    pub fn shows_progress(&self) -> bool {
        !matches!(self.style, Some(Style::Basic | Style::Color | Style::None))
    }

    pub fn add_to(&self, destinations: &mut Destinations, cases: &[CommandCase]) -> Result<()> {
        for (name, path) in [("asciidoc", &self.export_asciidoc), ("orgmode", &self.export_orgmode)]
        {
            if path.is_some() {
                let cure = "use --export-markdown, --export-csv or --export-json";
                return Err(Failure::usage(format!("iotoll has no --export-{name}"), cure));
            }
        }
        match self.style {
            Some(Style::Basic | Style::Nocolor) => ColorChoice::Never.write_global(),
            Some(Style::Full | Style::Color) => ColorChoice::Always.write_global(),
            Some(Style::None) => destinations.leave_out_report(),
            Some(Style::Auto) | None => {}
        }
        let export = Export {
            commands: cases.to_vec(),
            time_unit: self.time_unit,
            is_sorted_by_time: self.sort == Some(Order::MeanTime),
        };
        destinations.labels_on_terminal = numbered_apart(export.names());
        let renderers = [Export::json, Export::csv, Export::markdown];
        let paths = [&self.export_json, &self.export_csv, &self.export_markdown];
        for (render, path) in renderers.into_iter().zip(paths) {
            if let Some(path) = path {
                let export = export.clone();
                destinations.add_export(path, Box::new(move |record| render(&export, record)))?;
            }
        }
        Ok(())
    }
}
