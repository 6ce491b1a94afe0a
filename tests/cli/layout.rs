//! The source keeps to the one-way order of folders that the manual states.

use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// It is only in builds for tests, where it uses any folder and any folder's tests use it.
const EXEMPT: &str = "fuzzing";

fn documented_order() -> Vec<String> {
    let manual = fs::read_to_string(format!("{ROOT}/docs/contributing.md")).unwrap();
    let layout = &manual[manual.find("## Layout").unwrap()..];
    let rows =
        layout.lines().filter_map(|row| Some(row.strip_prefix("| `")?.split_once("/` |")?.0));
    rows.map(str::to_owned).collect()
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The first name of each path from the root of the crate, and all names in a group there.
fn used_by(source: &str) -> Vec<&str> {
    let ends_name = |c: char| !c.is_alphanumeric() && c != '_';
    let names = source.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group[..group.find(';').unwrap()].split(',').collect(),
        None => vec![rest],
    });
    names.filter_map(|name| name.trim_start().split(ends_name).next()).collect()
}

#[test]
fn each_folder_uses_only_those_below_it() {
    let order = documented_order();
    let place = |name: &str| order.iter().position(|folder| folder == name);
    let folders = fs::read_dir(format!("{ROOT}/src")).unwrap().map(|entry| entry.unwrap().path());
    for folder in folders.filter(|path| path.is_dir() && !path.ends_with(EXEMPT)) {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let own = place(name).unwrap_or_else(|| panic!("docs/contributing.md lacks {name}/"));
        for file in files_under(&folder) {
            let source = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
            let above =
                used_by(&source).into_iter().find(|used| place(used).is_some_and(|at| at < own));
            assert_eq!(above, None, "{} uses a folder above its own", file.display());
        }
    }
}

#[test]
fn uses_are_found_in_every_spelling() {
    let source = "use crate::plan::{A, B};\nuse crate::{cli,\n report::x}; f(crate::sys::g());";
    assert_eq!(used_by(source), ["plan", "cli", "report", "sys"]);
}
