//! The paths of the files that one clone of a job works on.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::job::Job;
use super::section::Messages;
use crate::failure::{Failure, Result};
use crate::plan::Files;

pub fn paths(job: &Job, clone: u32, messages: &mut Messages) -> Result<Vec<PathBuf>> {
    let section = &job.section;
    let count = job.nrfiles.unwrap_or(1);
    let name_is_target = || {
        let found = Path::new(&section.name).symlink_metadata();
        count == 1 && found.map_or(section.name.starts_with("/dev/"), |found| !found.is_file())
    };
    let names = if !job.filename.is_empty() || !job.opendir.is_empty() {
        given_names(job, messages)
    } else if name_is_target() {
        vec![section.name.clone()]
    } else {
        let format = job.filename_format.replace("$jobname", &section.name);
        let format = format.replace("$jobnum", &clone.to_string());
        let name = |file: u32| format.replace("$filenum", &file.to_string());
        (0..count).map(name).collect()
    };
    let directory = job.directory.iter().cycle().nth(clone as usize);
    let is_late = section.takes_before("filename", "directory");
    let mut in_directory = |name: &String| match directory {
        Some(directory) if !is_late => format!("{directory}/{name}").into(),
        Some(directory) if !name.starts_with('/') => {
            messages.warn(format!("{section}: {name} is taken to lie in {directory}; fio would ignore a directory that comes after the filename"));
            format!("{directory}/{name}").into()
        }
        _ => PathBuf::from(name),
    };
    let mut paths: Vec<_> = names.iter().map(&mut in_directory).collect();
    for tree in &job.opendir {
        paths.extend(files_under(tree, job).map_err(|why| section.locate(&["opendir"], why))?);
    }
    Ok(paths)
}

fn given_names(job: &Job, messages: &mut Messages) -> Vec<String> {
    let (mut names, section) = (job.filename.clone(), &job.section);
    if section.entries().filter(|entry| entry.option.name == "filename").count() > 1 {
        messages.note(format!(
            "{section} works on all the files that it names and inherits, as in fio."
        ));
    }
    let count = job.nrfiles.map(|count| count as usize).filter(|count| *count != names.len());
    match count.zip(section.last("nrfiles")) {
        Some((count, _)) if count < names.len() && section.takes_before("filename", "nrfiles") => {
            names.truncate(count)
        }
        Some((_, entry)) => messages.warn(format!("{entry} has no effect, as the files are named")),
        None => {}
    }
    names
}

/// Lists the regular files that hold a block or more. No link is followed.
fn files_under(tree: &str, job: &Job) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(tree).sort_by_file_name() {
        let entry = entry.map_err(|error| {
            Failure::usage(error.to_string(), "check the path, and its permissions")
        })?;
        if entry
            .metadata()
            .is_ok_and(|found| found.is_file() && found.len() >= job.smallest_block().0)
        {
            files.push(entry.into_path());
        }
        if files.len() > Files::MOST {
            return Err(Failure::usage(
                format!("{tree} holds over {} files", Files::MOST),
                "name a part of it",
            ));
        }
    }
    if files.is_empty() {
        return Err(Failure::usage(
            format!("no file in {tree} holds a block of {}", job.smallest_block()),
            "name another directory, or lower bs",
        ));
    }
    Ok(files)
}
