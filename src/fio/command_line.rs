//! The words of a fio command line that describe jobs: their options, and the names of job files.

use std::path::Path;

use super::input::Input;
use super::options;
use super::section::{Origin, check_dashes};
use super::variables::Variables;
use crate::failure::Result;

/// Jobs of the command line come before those of any file, wherever they stand.
pub fn read(words: &[String], sections: &[String], variables: Variables) -> Result<Input> {
    let mut input = Input::new(variables, sections);
    let (mut files, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.next() {
        let Some((typed, attached)) = split_option(word) else {
            check_file_name(word)?;
            files.push(word);
            continue;
        };
        let name = options::completed(typed);
        let takes_next = attached.is_none() && takes_value(typed);
        let value = if takes_next { words.next().map(String::as_str) } else { attached };
        if let ("name", Some(job)) = (name, value) {
            input.begin_section(job, &Origin::CommandLine)?;
            if job.starts_with("global") {
                continue;
            }
        }
        input.add(name, value, &Origin::CommandLine)?;
    }
    files.into_iter().try_for_each(|file| input.read_job_file(file))?;
    input.check_complete()?;
    Ok(input)
}

/// Splits a word with one or two hyphens into its name and any attached value.
pub fn split_option(word: &str) -> Option<(&str, Option<&str>)> {
    let option = word.strip_prefix("--").or(word.strip_prefix('-')).filter(|o| !o.is_empty())?;
    Some(option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value))))
}

pub fn takes_value(typed: &str) -> bool {
    options::find(options::completed(typed)).is_some_and(|option| !option.may_be_bare())
}

/// Catches an option that would otherwise be reported as a missing file.
fn check_file_name(word: &str) -> Result<()> {
    if Path::new(word).exists() {
        return Ok(());
    }
    check_dashes(word, &Origin::CommandLine)?;
    if word.split_once('=').is_some_and(|(name, _)| options::find(name.trim()).is_some()) {
        let cause = format!("`{word}` is no job file");
        return Err(Origin::CommandLine.error(cause, format!("write --{}", word.trim())));
    }
    Ok(())
}
