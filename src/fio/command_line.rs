//! The words of a fio command line that describe jobs: their options, and the names of job files.

use std::path::Path;

use super::job_file::Reader;
use super::options;
use super::script::{Origin, Script};
use super::variables::Surroundings;
use crate::failure::Result;

/// Jobs of the command line come before those of any file, wherever they stand.
pub fn read(words: &[String], sections: &[String], surroundings: &Surroundings) -> Result<Script> {
    let (mut script, origin) = (Script::selecting(sections), Origin::CommandLine);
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
            script.begin_section(job, &origin)?;
            if job.starts_with("global") {
                continue;
            }
        }
        script.add((name, value), &origin, surroundings)?;
    }
    for (index, file) in files.into_iter().enumerate() {
        if index > 0 {
            script.begin_another_file(file);
        }
        Reader::new(&mut script, surroundings).read_file(Path::new(file))?;
    }
    script.check_complete()?;
    Ok(script)
}

/// The name and any attached value of a word with one or two hyphens.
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
    super::script::check_dashes(word, &Origin::CommandLine)?;
    match word.split_once('=').filter(|(name, _)| options::find(name.trim()).is_some()) {
        Some(_) => Err(Origin::CommandLine
            .unusable(format!("`{word}` is no job file"), format!("write --{}", word.trim()))),
        None => Ok(()),
    }
}
