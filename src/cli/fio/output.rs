//! fio's output options, and the files and streams that they lead to.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clap::{ArgAction, Args};

use crate::cli::console::{print_raw, warn};
use crate::cli::output_path::OutputPath;
use crate::cli::setup::Setup;
use crate::failure::{Failure, Result};
use crate::fio::Translation;
use crate::fio::output::{Live, Output, OutputFormat, PrintStatus, finding_line, logs};
use crate::record::Analysed;
use crate::runner::block::Listener;

#[derive(Args)]
#[command(next_help_heading = "fio's output")]
pub struct OutputFlags {
    /// fio's own formats: normal, json, json+ or terse [default: iotoll's report; normal when called as fio]
    #[arg(long, value_name = "LIST", value_delimiter = ',', action = ArgAction::Set, overrides_with = "minimal")]
    output_format: Vec<OutputFormat>,
    /// The same as --output-format=terse
    #[arg(long)]
    minimal: bool,
    #[arg(long, hide = true)]
    append_terse: bool,
    /// From 2 to 5
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(2..=5))]
    terse_version: u8,
    /// Also give the results so far, this often
    #[arg(long, value_name = "TIME", value_parser = parse_interval)]
    status_interval: Option<Duration>,
    /// Where that goes [default: standard output]
    #[arg(long, value_name = "PATH")]
    output: Option<PathBuf>,
}

/// The outputs that are written as the jobs run. Nothing is made until the targets have passed the
/// guard.
pub struct LiveOutputs {
    translation: Arc<Translation>,
    output: Output,
    status: Option<(Duration, OutputPath)>,
    logs: Vec<OutputPath>,
    /// Each descriptor shares its position with the file that is being written.
    begun: Mutex<Vec<File>>,
}

/// A bare number is seconds, as in fio.
fn parse_interval(text: &str) -> std::result::Result<Duration, String> {
    let interval = text
        .trim()
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| crate::plan::parse_duration(text))?;
    Ok(interval.min(Duration::from_secs(u32::MAX.into())))
}

fn is_called_as_fio() -> bool {
    std::env::args_os().next().is_some_and(|program| Path::new(&program).ends_with("fio"))
}

impl OutputFlags {
    pub fn output(&self) -> Output {
        let mut formats = match &self.output_format[..] {
            _ if self.minimal => vec![OutputFormat::Terse],
            [] if is_called_as_fio() => vec![OutputFormat::Normal],
            [] => vec![OutputFormat::Report],
            given => given.to_vec(),
        };
        formats.extend(self.append_terse.then_some(OutputFormat::Terse));
        Output::new(formats, self.terse_version)
    }

    /// Checks every path, and adds the final output to the destinations. The `consents` are notes.
    pub fn route(
        &self,
        translation: Translation,
        setup: &mut Setup,
        inputs: &[PathBuf],
        consents: Vec<String>,
    ) -> Result<LiveOutputs> {
        let (translation, output) = (Arc::new(translation), self.output());
        let (path, targets) = (self.output.as_deref().unwrap_or(Path::new("-")), &setup.targets);
        let interval = self.status_interval.filter(|interval| !interval.is_zero());
        let status = interval
            .map(|interval| OutputPath::check(path, false, targets).map(|path| (interval, path)))
            .transpose()?;
        if self.output.is_some() || !output.is_only(OutputFormat::Report) {
            let (shown, jobs, has_begun) =
                (output.clone(), Arc::clone(&translation), status.is_some());
            let warns = output.is_only(OutputFormat::Terse)
                && (self.output.is_none() || is_called_as_fio());
            let render = move |record: &Analysed, report: &str| {
                let findings = record.findings.iter().map(|finding| finding_line(record, finding));
                consents
                    .iter()
                    .cloned()
                    .chain(findings)
                    .filter(|_| warns)
                    .for_each(|line| warn(&line));
                let heading = if has_begun { String::new() } else { shown.heading(&jobs) };
                heading + &shown.results(&jobs, record, Some(report))
            };
            setup.destinations.add_fio(path, targets, Box::new(render), has_begun)?;
        }
        if is_called_as_fio() {
            setup.destinations.leave_out_report();
        }
        let inputs: Vec<_> = inputs.iter().cloned().chain(translation.traces_read()).collect();
        setup.destinations.protect_inputs(&inputs)?;
        let check = |path: &PathBuf| setup.destinations.check_log(path, targets, &inputs);
        let logs = logs::paths(&translation).iter().map(check).collect::<Result<_>>()?;
        Ok(LiveOutputs { translation, output, status, logs, begun: Mutex::default() })
    }
}

impl LiveOutputs {
    pub fn open(&self) -> Result<Option<Box<dyn Listener>>> {
        if self.logs.is_empty() && self.status.is_none() {
            return Ok(None);
        }
        let logs = logs::Logs::new(Arc::clone(&self.translation), self.begin(&self.logs)?);
        let status = self
            .status
            .as_ref()
            .map(|(interval, path)| self.printer(path).map(|print| (*interval, print)));
        Ok(Some(Box::new(Live::new(logs, status.transpose()?))))
    }

    fn begin(&self, outputs: &[OutputPath]) -> Result<Vec<File>> {
        let files = OutputPath::begin_all(outputs)?;
        if let Ok(mut begun) = self.begun.lock() {
            begun.extend(files.iter().flat_map(File::try_clone));
        }
        Ok(files)
    }

    fn printer(&self, path: &OutputPath) -> Result<PrintStatus> {
        let is_file = *path != OutputPath::StandardOutput;
        let mut file = if is_file { self.begin(std::slice::from_ref(path))?.pop() } else { None };
        let mut print = move |text: &str| match &mut file {
            Some(file) => file
                .write_all(text.as_bytes())
                .map_err(|error| Failure::io("write the results so far", error)),
            None => print_raw(text).map(drop),
        };
        let (output, translation) = (self.output.clone(), Arc::clone(&self.translation));
        print(&output.heading(&translation))?;
        Ok(Box::new(move |record| {
            print(&output.results(&translation, &Analysed::blank(record), None))
        }))
    }

    /// Lets the next run replace the logs without keeping them.
    pub fn close(&self) {
        if let Ok(begun) = self.begun.lock() {
            OutputPath::end_all(&begun);
        }
    }
}
