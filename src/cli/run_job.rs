//! `iotoll run --job` and `--like`.

use std::path::PathBuf;

use clap::Args;

use super::console::warn;
use crate::failure::{Failure, Result};
use crate::fio::{self, Input, Job, command_line, in_scratch};
use crate::plan::{Group, SizeOrShare};

#[derive(Args)]
#[command(next_help_heading = "Several streams at once")]
pub struct JobFlags {
    /// Run the sections of this fio job file, in scratch files on each target
    #[arg(long, value_name = "FILE", conflicts_with_all = ["like", "together", "size", "offset", "bytes"])]
    pub job: Option<PathBuf>,
    /// Run a built-in job that imitates an application; --size sets its largest file
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = in_scratch::BUILT_IN.map(|(name, _)| name))]
    #[arg(conflicts_with_all = ["together", "offset", "bytes"])]
    pub like: Option<String>,
}

pub struct Jobs {
    pub groups: Vec<Group>,
    pub notes: Vec<String>,
    pub files_read: Vec<PathBuf>,
}

impl JobFlags {
    pub fn read(&self, size: Option<SizeOrShare>, seed: u64) -> Result<Option<Jobs>> {
        let is_chosen =
            |name: &str| self.like.as_ref().is_some_and(|like| like.eq_ignore_ascii_case(name));
        let input = match (&self.job, in_scratch::BUILT_IN.iter().find(|(name, _)| is_chosen(name)))
        {
            (Some(path), _) => command_line::read(
                &[path.to_string_lossy().into_owned()],
                &[],
                fio::Variables::of_machine(),
            )?,
            (None, Some((name, text))) => {
                Input::of_bytes(text.as_bytes(), name, fio::Variables::of_machine())?
            }
            (None, None) => return Ok(None),
        };
        let (mut jobs, mut messages) = input.jobs()?;
        size.map_or(Ok(()), |size| resize(&mut jobs, size))?;
        let groups = in_scratch::groups(&jobs, seed, &mut messages)?;
        messages.warnings.iter().for_each(|warning| warn(warning));
        let own = self.job.as_ref().map(|_| "The job's files are scratch files, and --time and --warmup take the place of its times.".to_owned());
        Ok(Some(Jobs {
            groups,
            notes: messages.notes.into_iter().chain(own).collect(),
            files_read: input.files_read,
        }))
    }
}

/// Gives the size to the jobs that have the largest file.
fn resize(jobs: &mut [Job], size: SizeOrShare) -> Result<()> {
    if !matches!(size, SizeOrShare::Bytes(_)) {
        return Err(Failure::usage(
            "--like cannot use a share of the space",
            "give a size such as 4g",
        ));
    }
    let bytes = |job: &Job| match job.size {
        Some(SizeOrShare::Bytes(bytes)) => Some(bytes),
        _ => None,
    };
    let largest = jobs.iter().map(bytes).max().flatten();
    jobs.iter_mut().filter(|job| bytes(job) == largest).for_each(|job| job.size = Some(size));
    Ok(())
}
