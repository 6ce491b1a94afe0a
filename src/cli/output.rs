//! The output options, and the writing of a result in each format that they ask for.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::console::{for_terminal, print, print_raw};
use super::output_path::{OutputPath, OwnOutput};
use crate::analysis;
use crate::failure::{Failure, Result};
use crate::record::{Analysed, Record, Status};
use crate::report::{self, Detail, Document, terminal};
use crate::target::{Contents, Target};

/// The formats that any report can take.
#[derive(Args)]
#[command(next_help_heading = "Output (a path of - is standard output)")]
pub struct PlainFormats {
    /// Save the result as JSON
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
    /// Save the report as Markdown
    #[arg(long, value_name = "PATH")]
    markdown: Option<PathBuf>,
    /// Save the report as one web page that needs no network
    #[arg(long, value_name = "PATH")]
    html: Option<PathBuf>,
}

/// The formats of a record.
#[derive(Args)]
#[command(next_help_heading = "Output (a path of - is standard output)")]
pub struct Formats {
    #[command(flatten)]
    plain: PlainFormats,
    /// Save one row for each case, owner or point of a map, as CSV
    #[arg(long, value_name = "PATH")]
    csv: Option<PathBuf>,
    /// Save the main chart as SVG, for a slide
    #[arg(long, value_name = "PATH")]
    svg: Option<PathBuf>,
    /// Save the main chart as a gnuplot script that holds its data
    #[arg(long, value_name = "PATH")]
    gnuplot: Option<PathBuf>,
    /// Save the stacks of --why, folded, for other flame graph viewers
    #[arg(long, value_name = "PATH")]
    folded: Option<PathBuf>,
    /// Show every case in full, and every comparison
    #[arg(long, conflicts_with = "brief")]
    long: bool,
    /// Show only the answer, its table and the findings
    #[arg(long)]
    brief: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Json,
    Markdown,
    Html,
    Csv,
    Svg,
    Gnuplot,
    Folded,
    Fio,
    /// The number is an index into the exports.
    Export(usize),
}

type RenderExport = Box<dyn Fn(&Analysed) -> String + Sync>;

/// Renders a record in fio's formats, given the report as plain text.
type RenderFio = Box<dyn Fn(&Analysed, &str) -> String + Sync>;

pub struct Destinations {
    outputs: Vec<(Format, OutputPath)>,
    fio: Option<RenderFio>,
    fio_has_begun: bool,
    exports: Vec<RenderExport>,
    /// A terminal shows these in place of the cases' labels. They may hold what no file should.
    pub labels_on_terminal: Vec<String>,
    has_report: bool,
    detail: Detail,
    /// Whether a watched command owns standard output, so that the report goes to standard error.
    reports_to_stderr: bool,
    keeps_records: bool,
}

impl PlainFormats {
    pub fn check(&self, targets: &[Target]) -> Result<Destinations> {
        let mut all = Destinations::UNUSED;
        all.add(Format::Json, self.json.as_deref(), targets)?;
        all.add(Format::Markdown, self.markdown.as_deref(), targets)?;
        all.add(Format::Html, self.html.as_deref(), targets)?;
        Ok(all)
    }
}

impl Formats {
    pub fn check(&self, targets: &[Target]) -> Result<Destinations> {
        let mut all = self.plain.check(targets)?;
        all.add(Format::Csv, self.csv.as_deref(), targets)?;
        all.add(Format::Svg, self.svg.as_deref(), targets)?;
        all.add(Format::Gnuplot, self.gnuplot.as_deref(), targets)?;
        all.add(Format::Folded, self.folded.as_deref(), targets)?;
        if self.long {
            all.detail = Detail::Long;
        } else if self.brief {
            all.detail = Detail::Brief;
        }
        Ok(all)
    }
}

impl Format {
    fn render(self, document: &Document, data: &impl Serialize, records: &[Analysed]) -> String {
        match self {
            Self::Json => json(data),
            Self::Markdown => report::markdown::render(document),
            Self::Html => report::html::of_document(document, records),
            Self::Csv => report::csv::render(records),
            Self::Svg => report::standalone_chart::svg(records),
            Self::Gnuplot => report::standalone_chart::gnuplot(records),
            Self::Folded => report::folded::render(records),
            Self::Fio | Self::Export(_) => {
                let styled = terminal::render(document, terminal::DEFAULT_WIDTH);
                anstream::adapter::strip_str(&styled).to_string()
            }
        }
    }
}

impl Destinations {
    /// A rank that leaves the reporting to another has no destinations.
    pub const UNUSED: Self = Self {
        outputs: Vec::new(),
        fio: None,
        fio_has_begun: false,
        exports: Vec::new(),
        labels_on_terminal: Vec::new(),
        has_report: true,
        detail: Detail::Usual,
        reports_to_stderr: false,
        keeps_records: false,
    };

    /// Does nothing without a path.
    fn add(&mut self, format: Format, path: Option<&Path>, targets: &[Target]) -> Result<()> {
        let Some(path) = path else { return Ok(()) };
        let output = OutputPath::check(path, format == Format::Json, targets)?;
        if !matches!(output, OutputPath::Stream(_)) && self.writes_to(&output) {
            let cause = format!("two formats would both go to {}", path.display());
            return Err(Failure::usage(cause, "give each a path of its own"));
        }
        self.outputs.push((format, output));
        Ok(())
    }

    /// If it `has_begun`, the results so far are there, and the final ones follow them.
    pub fn add_fio(
        &mut self,
        path: &Path,
        targets: &[Target],
        render: RenderFio,
        has_begun: bool,
    ) -> Result<()> {
        self.fio = Some(render);
        self.fio_has_begun = has_begun;
        self.add(Format::Fio, Some(path), targets)
    }

    pub fn add_export(&mut self, path: &Path, render: RenderExport) -> Result<()> {
        self.exports.push(render);
        self.add(Format::Export(self.exports.len() - 1), Some(path), &[])
    }

    /// Checks the path of a log, which is written as the run goes.
    pub fn check_log(
        &self,
        path: &Path,
        targets: &[Target],
        inputs: &[PathBuf],
    ) -> Result<OutputPath> {
        let log = OutputPath::check(path, false, targets)?;
        let is_input = |input: &PathBuf| {
            input.canonicalize().is_ok_and(|input| log == OutputPath::File(input))
        };
        if self.writes_to(&log) || log == OutputPath::StandardOutput || inputs.iter().any(is_input)
        {
            let cause = format!("the log {} is also read, or gets other output", path.display());
            return Err(Failure::refused(cause, "give it a path of its own"));
        }
        Ok(log)
    }

    /// Prints no report, as fio prints nothing when its output goes to a file.
    pub fn leave_out_report(&mut self) {
        self.has_report = false;
    }

    /// Leaves standard output to a watched command.
    pub fn reporting_to_stderr(self) -> Result<Self> {
        if self.uses_stdout() {
            let cause = "the watched command owns standard output, so - cannot be used";
            return Err(Failure::usage(cause, "name a file"));
        }
        Ok(Self { reports_to_stderr: true, ..self })
    }

    /// Keeps old records, since a command that measures nothing has no new one to put there.
    pub fn keeping_records(self) -> Self {
        Self { keeps_records: true, ..self }
    }

    /// Refuses a format that would stay empty without `--why`.
    pub fn check_sampled(&self, is_sampled: bool) -> Result<()> {
        if !is_sampled && self.outputs.iter().any(|(format, _)| *format == Format::Folded) {
            return Err(Failure::usage("--folded has no stacks to save", "measure with --why"));
        }
        Ok(())
    }

    pub fn uses_stdout(&self) -> bool {
        self.writes_to(&OutputPath::StandardOutput)
    }

    fn writes_to(&self, path: &OutputPath) -> bool {
        self.outputs.iter().any(|(_, taken)| taken == path)
    }

    pub fn is_empty(&self) -> bool {
        self.outputs.is_empty()
    }

    /// Refuses to replace any of the files that are being read.
    pub fn protect_inputs(&self, inputs: &[PathBuf]) -> Result<()> {
        for input in inputs {
            if input.canonicalize().is_ok_and(|input| self.writes_to(&OutputPath::File(input))) {
                let cause =
                    format!("the output {} is one of the files being read", input.display());
                return Err(Failure::refused(cause, "save the output under another name"));
            }
        }
        Ok(())
    }

    pub fn deliver(&self, records: &[Analysed]) -> Result<()> {
        let blocks =
            records.iter().flat_map(|record| report::of_record(record, self.detail).blocks);
        let document = Document { blocks: blocks.collect() };
        let is_whole = |record: &Analysed| {
            record.complete && record.cases.iter().all(|case| case.status != Status::Failed)
        };
        // What a failed run leaves must not take the place of a result.
        let replaces = self.keeps_records || records.iter().all(is_whole);
        let treatment = |format| match format {
            Format::Json => (Contents::Record, replaces && !self.keeps_records),
            _ => (Contents::Report, replaces),
        };
        let relabelled = records.first().and_then(|record| self.for_own_terminal(record));
        self.send(relabelled.as_ref().unwrap_or(&document), treatment, |format| {
            match (format, records, &self.fio) {
                (Format::Html, ..) => {
                    report::html::of_records(records, self.detail == Detail::Long)
                }
                (Format::Fio, [one], Some(fio)) => {
                    fio(one, &format.render(&document, one, records))
                }
                (Format::Export(index), [one], _) => self.exports[index](one),
                (_, [one], _) => format.render(&document, one, records),
                _ => format.render(&document, &records, records),
            }
        })
    }

    fn for_own_terminal(&self, record: &Record) -> Option<Document> {
        if self.labels_on_terminal.is_empty() || !io::stdout().is_terminal() {
            return None;
        }
        let mut record = record.clone();
        let labels = self.labels_on_terminal.iter().cloned();
        record.cases.iter_mut().zip(labels).for_each(|(case, label)| case.label = label);
        Some(report::of_record(&analysis::analyse(&record), self.detail))
    }

    /// `document` is the text, `data` the JSON, and `records` give the rows and charts.
    pub fn deliver_about(
        &self,
        document: &Document,
        data: &impl Serialize,
        records: &[Analysed],
    ) -> Result<()> {
        let treatment = |_| (Contents::Report, true);
        self.send(document, treatment, |format| format.render(document, data, records))
    }

    /// A dry run writes no file, so only standard output gets anything.
    pub fn preview(&self, document: &Document, record: &Analysed) -> Result<()> {
        let printed = match self.outputs.iter().find(|(_, to)| *to == OutputPath::StandardOutput) {
            Some((Format::Json, _)) => print_raw(&json(record)),
            Some((Format::Markdown, _)) => print_raw(&report::markdown::render(document)),
            _ => print(&for_terminal(document, io::stdout())),
        };
        printed.map(drop)
    }

    /// One destination that fails does not keep the result from the others. `treatment` gives what
    /// a format holds, and whether it may replace iotoll's earlier output of that kind.
    fn send(
        &self,
        document: &Document,
        treatment: impl Fn(Format) -> (Contents, bool),
        render: impl Fn(Format) -> String,
    ) -> Result<()> {
        let write = |&(format, ref to): &(_, OutputPath)| match treatment(format) {
            _ if format == Format::Fio && self.fio_has_begun => to.append(&render(format)),
            (contents, true) => to.write(&render(format), contents, OwnOutput::Replace),
            (contents, false) => to.write(&render(format), contents, OwnOutput::Keep),
        };
        let mut outcomes: Vec<_> = self.outputs.iter().map(write).collect();
        if self.reports_to_stderr {
            let _ = anstream::stderr().write_all(for_terminal(document, io::stderr()).as_bytes());
        } else if self.has_report && !self.uses_stdout() {
            outcomes.push(print(&for_terminal(document, io::stdout())).map(drop));
        }
        outcomes.into_iter().collect()
    }
}

fn json(data: &impl Serialize) -> String {
    serde_json::to_string(data).expect("results have only string keys") + "\n"
}
