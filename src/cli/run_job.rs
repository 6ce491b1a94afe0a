//! `iotoll run --job` and `--like`.

use std::path::PathBuf;

use clap::Args;

use super::console::warn;
use crate::failure::Result;
use crate::fio::{self, Input, command_line, in_scratch};
use crate::plan::Group;

#[derive(Args)]
#[command(next_help_heading = "Several streams at once")]
pub struct JobFlags {
    /// Run the sections of this fio job file, in scratch files on each target
    #[arg(long, value_name = "FILE", conflicts_with_all = ["like", "together", "size", "offset", "bytes"])]
    pub job: Option<PathBuf>,
    /// Run a built-in job that imitates an application; it sets its own sizes
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = in_scratch::BUILT_IN.map(|(name, _)| name))]
    #[arg(conflicts_with_all = ["together", "size", "offset", "bytes"])]
    like: Option<String>,
}

pub struct Jobs {
    pub groups: Vec<Group>,
    pub notes: Vec<String>,
    pub files_read: Vec<PathBuf>,
}

impl JobFlags {
    pub fn read(&self, seed: u64) -> Result<Option<Jobs>> {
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
        let (jobs, mut messages) = input.jobs()?;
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
