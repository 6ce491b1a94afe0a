//! The lines of fio's logs and traces, written as the events come.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use itertools::Itertools;

use crate::failure::{Failure, Result};
use crate::fio::job::Job;
use crate::fio::to_plan::{Thread, Translation};
use crate::plan::FlushWith;
use crate::report::printable;
use crate::runner::RequestKind;
use crate::runner::block::{Event, Sample};

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Bandwidth,
    Iops,
    Latency(usize),
    Trace,
}

/// The logs of one clone of a job.
struct ThreadLogs {
    job: usize,
    names: Vec<String>,
    /// Each kind of content comes with the index of its file.
    contents: Vec<(Content, usize)>,
    latest_us: u64,
}

pub struct Logs {
    translation: Arc<Translation>,
    files: Vec<(PathBuf, BufWriter<File>)>,
    threads: HashMap<(usize, usize), ThreadLogs>,
    began_unix_ms: u64,
}

/// `number` counts the clones of all the jobs, from one.
fn of_thread(job: &Job, number: usize) -> Vec<(Content, PathBuf)> {
    let number = if job.per_job_logs { format!(".{number}") } else { String::new() };
    let sampled = [
        (Content::Bandwidth, &job.write_bw_log, "bw"),
        (Content::Iops, &job.write_iops_log, "iops"),
        (Content::Latency(0), &job.write_lat_log, "slat"),
        (Content::Latency(1), &job.write_lat_log, "clat"),
        (Content::Latency(2), &job.write_lat_log, "lat"),
    ];
    let named = sampled.into_iter().filter_map(|(content, start, kind)| {
        Some((content, format!("{}_{kind}{number}.log", start.as_ref()?).into()))
    });
    named.chain(job.write_iolog.as_ref().map(|path| (Content::Trace, path.into()))).collect()
}

/// Lists the path of each log once.
pub fn paths(translation: &Translation) -> Vec<PathBuf> {
    let threads = translation.threads.iter().zip(1..).filter(|(thread, _)| thread.place.is_some());
    let logs =
        threads.flat_map(|(thread, number)| of_thread(&translation.jobs[thread.job], number));
    logs.map(|(_, path)| path).sorted().dedup().collect()
}

impl Logs {
    /// `files` are the [`paths`], open and empty.
    pub fn new(translation: Arc<Translation>, files: Vec<File>) -> Self {
        let (paths, mut threads) = (paths(&translation), HashMap::new());
        for (&Thread { job, place, paths: ref own, .. }, number) in
            translation.threads.iter().zip(1..)
        {
            let with_index = |(content, path)| Some((content, paths.binary_search(&path).ok()?));
            let logs = of_thread(&translation.jobs[job], number).into_iter();
            let contents = logs.filter_map(with_index).collect();
            let names = own.iter().map(|path| printable(&path.to_string_lossy())).collect();
            threads.extend(place.map(|at| (at, ThreadLogs { job, names, contents, latest_us: 0 })));
        }
        let files = paths.into_iter().zip(files.into_iter().map(BufWriter::new)).collect();
        Self { translation, files, threads, began_unix_ms: 0 }
    }

    pub fn begin(&mut self, case: usize) -> Result<()> {
        self.began_unix_ms =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        self.for_each_trace(case, |file, thread| {
            if file.buffer().is_empty() && file.get_ref().metadata()?.len() == 0 {
                writeln!(file, "fio version 3 iolog")?;
            }
            let mut lines = ["add", "open"]
                .iter()
                .flat_map(|action| thread.names.iter().map(move |name| (name, action)));
            lines.try_for_each(|(name, action)| writeln!(file, "0 {name} {action}"))
        })
    }

    pub fn take(&mut self, place: (usize, usize), event: Event) -> Result<()> {
        let Some(thread) = self.threads.get_mut(&place) else { return Ok(()) };
        for &(content, index) in &thread.contents {
            let (path, file) = &mut self.files[index];
            let (at_ns, number, action, offset, length) = match (event, content) {
                (Event::Issued { at_ns, kind, range }, Content::Trace) => {
                    (at_ns, range.file, kind.verb(), range.offset, range.length)
                }
                (Event::Flushed { at_ns, file, with }, Content::Trace) => {
                    (at_ns, file, if with == FlushWith::Fsync { "sync" } else { "datasync" }, 0, 0)
                }
                (Event::Completed(kind, sample), _) => {
                    let job = &self.translation.jobs[thread.job];
                    let origin_ms = if job.log_alternate_epoch { self.began_unix_ms } else { 0 };
                    write_sample(file, (content, kind), &sample, job, origin_ms)
                        .map_err(|error| unwritable(path, error))?;
                    continue;
                }
                _ => continue,
            };
            // A replay would leave out the gap after a time of zero.
            thread.latest_us = (at_ns / 1000).max(1);
            let name = &thread.names[number as usize];
            writeln!(file, "{} {name} {action} {offset} {length}", thread.latest_us)
                .map_err(|error| unwritable(path, error))?;
        }
        Ok(())
    }

    pub fn end(&mut self, case: usize) -> Result<()> {
        self.for_each_trace(case, |file, thread| {
            thread
                .names
                .iter()
                .try_for_each(|name| writeln!(file, "{} {name} close", thread.latest_us))
        })?;
        self.files.iter_mut().try_for_each(|(path, file)| {
            // A network filesystem may report a failed write only at a close.
            let closed = file.flush().and_then(|()| crate::sys::close(file.get_ref().try_clone()?));
            closed.map_err(|error| unwritable(path, error))
        })
    }

    fn for_each_trace(
        &mut self,
        case: usize,
        write: impl Fn(&mut BufWriter<File>, &ThreadLogs) -> io::Result<()>,
    ) -> Result<()> {
        for thread in (0..).map_while(|workload| self.threads.get(&(case, workload))) {
            for &(_, index) in
                thread.contents.iter().filter(|(content, _)| *content == Content::Trace)
            {
                let (path, file) = &mut self.files[index];
                write(file, thread).map_err(|error| unwritable(path, error))?;
            }
        }
        Ok(())
    }
}

/// Writes the milliseconds, the value or two, the direction, the size, perhaps the offset, and the
/// priority.
fn write_sample(
    file: &mut impl Write,
    (content, kind): (Content, RequestKind),
    sample: &Sample,
    job: &Job,
    origin_ms: u64,
) -> io::Result<()> {
    let is_single = job.log_window.is_zero();
    let seconds = if is_single {
        sample.sums_ns[1].max(1) as f64 / 1e9
    } else {
        job.log_window.as_secs_f64()
    };
    let rate = |amount: f64| [(amount / seconds).round() as u64; 2];
    let [mean, most] = match content {
        Content::Trace => return Ok(()),
        Content::Bandwidth | Content::Iops if sample.is_partial => return Ok(()),
        Content::Bandwidth => rate(sample.bytes as f64 / 1024.0),
        Content::Iops if is_single => [1; 2],
        Content::Iops => rate(sample.ios as f64),
        Content::Latency(part) if sample.sums_ns[part] == 0 => return Ok(()),
        Content::Latency(part) => [sample.sums_ns[part] / sample.ios, sample.maxima_ns[part]],
    };
    write!(file, "{}, ", origin_ms + sample.end_ns / 1_000_000)?;
    match job.logs_mean_and_max {
        [true, true] => write!(file, "{mean}, {}", if is_single { 0 } else { most }),
        [true, false] => write!(file, "{mean}"),
        _ => write!(file, "{most}"),
    }?;
    let (size, offset) = if is_single { (sample.bytes, sample.offset) } else { (0, 0) };
    write!(file, ", {}, {size}, ", kind as u8)?;
    if job.log_offset { writeln!(file, "{offset}, 0") } else { writeln!(file, "0") }
}

fn unwritable(path: &Path, error: io::Error) -> Failure {
    Failure::io(format_args!("write the log {}", path.display()), error)
        .with_cure("free some space, or raise log_avg_msec")
}
