//! The source keeps to the one-way order of folders that the manual states, and has no
//! import circles.

use std::collections::{BTreeMap, BTreeSet};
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

/// The code of each module, by its path, such as `crate::sys::aio`.
type Modules = BTreeMap<String, String>;

/// Leaves out tests and comments.
fn modules_of_src() -> Modules {
    let src = Path::new(ROOT).join("src");
    let mut modules = Modules::new();
    for file in files_under(&src) {
        let name = file.strip_prefix(&src).unwrap().to_str().unwrap();
        let Some(name) = name.strip_suffix(".rs") else { continue };
        if ["tests", "testing", "simulation"].iter().any(|word| name.contains(word)) {
            continue;
        }
        let source = fs::read_to_string(&file).unwrap();
        let lines: Vec<_> = source.lines().filter(|line| !line.trim().starts_with("//")).collect();
        let opens_tests = |two: &[&str]| {
            two[0] == "#[cfg(test)]" && two[1].contains("mod ") && two[1].ends_with('{')
        };
        let end = lines.windows(2).position(opens_tests).unwrap_or(lines.len());
        let path = format!("crate/{}", name.trim_end_matches("/mod")).replace("crate/lib", "crate");
        modules.insert(path.replace('/', "::"), lines[..end].join("\n"));
    }
    modules
}

/// Turns `a::{b, c::d}` into `a::b` and `a::c::d`.
fn expand(tree: &str) -> Vec<String> {
    const MARKS: [char; 3] = ['{', ',', '}'];
    let (mut prefixes, mut paths) = (vec![String::new()], Vec::new());
    for piece in tree.split_inclusive(MARKS) {
        let name = piece.trim_end_matches(MARKS).split_whitespace().next().unwrap_or("");
        let path = format!("{}{name}", prefixes.last().unwrap());
        if piece.ends_with('{') {
            prefixes.push(path);
        } else if !name.is_empty() {
            paths.push(path);
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

/// `None` for a path into another crate.
fn absolute(modules: &Modules, module: &str, path: &str) -> Option<String> {
    match path.split_once("::").unwrap_or((path, "")) {
        ("crate", _) => Some(path.to_owned()),
        ("self", rest) => Some(format!("{module}::{rest}")),
        ("super", rest) if rest.starts_with("super::") => {
            absolute(modules, module.rsplit_once("::")?.0, rest)
        }
        ("super", rest) => Some(format!("{}::{rest}", module.rsplit_once("::")?.0)),
        (child, _) => {
            modules.contains_key(&format!("{module}::{child}")).then(|| format!("{module}::{path}"))
        }
    }
}

/// The paths that `module` names in a `use`, or spells out from `crate` or `super`.
fn imports(modules: &Modules, module: &str) -> Vec<String> {
    let code = &modules[module];
    let mut paths = Vec::new();
    for (at, _) in code.match_indices("use ") {
        let before = code[..at].rsplit('\n').next().unwrap().trim();
        if ["", "pub", "pub(crate)", "pub(super)"].contains(&before) {
            paths.extend(expand(code[at + "use ".len()..].split(';').next().unwrap()));
        }
    }
    let words = code.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
    let is_path = |word: &&str| word.starts_with("crate::") || word.starts_with("super::");
    paths.extend(words.filter(is_path).map(str::to_owned));
    paths.iter().filter_map(|path| absolute(modules, module, path)).collect()
}

fn defines(code: &str, item: &str) -> bool {
    let keywords = ["struct", "enum", "fn", "const", "trait", "type", "static", "macro_rules"];
    code.lines().filter(|line| line.contains(item)).any(|line| {
        let words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        words.windows(2).any(|two| two[1] == item && keywords.contains(&two[0]))
    })
}

/// The module that defines what `path` names, through any re-exports.
fn home(modules: &Modules, path: &str) -> String {
    let (mut module, mut item) = (path, "");
    while !modules.contains_key(module) {
        (module, item) = module.rsplit_once("::").unwrap();
    }
    if ["", "*", "self"].contains(&item) || defines(&modules[module], item) {
        return module.to_owned();
    }
    for import in imports(modules, module) {
        let (from, name) = import.rsplit_once("::").unwrap();
        if name == item && from != module {
            return home(modules, &import);
        } else if name == "*" && modules.get(from).is_some_and(|code| defines(code, item)) {
            return from.to_owned();
        }
    }
    module.to_owned()
}

/// Each import that is part of a circle among siblings. A module counts with all its children.
fn imports_in_circles(modules: &Modules) -> Vec<String> {
    let mut edges = BTreeSet::new();
    for module in modules.keys() {
        for import in imports(modules, module) {
            let home = home(modules, &import);
            let [from, to] = [module, &home].map(|path| path.split("::").collect::<Vec<_>>());
            if let Some(fork) = from.iter().zip(&to).position(|(a, b)| a != b) {
                edges.insert((from[..=fork].join("::"), to[..=fork].join("::")));
            }
        }
    }
    let leads_back = |(from, to): &&(String, String)| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![to]);
        while let Some(next) = pending.pop() {
            if seen.insert(next) {
                pending.extend(edges.iter().filter(|(from, _)| from == next).map(|(_, to)| to));
            }
        }
        seen.contains(from)
    };
    edges.iter().filter(leads_back).map(|(from, to)| format!("{from} -> {to}")).collect()
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let circles = imports_in_circles(&modules_of_src());
    assert!(circles.is_empty(), "these imports form circles:\n{}", circles.join("\n"));
}

#[test]
fn a_circle_is_found_through_children_and_re_exports() {
    let circles = |last: &str| {
        let modules = [
            ("crate", ""),
            ("crate::top", "pub use a::*;\npub use b::B;"),
            ("crate::top::a", "use super::{\n    B, leaf::{self, L},\n};\npub struct A;"),
            ("crate::top::b", "pub struct B;"),
            ("crate::top::b::child", "fn f() { super::super::c::g() }"),
            ("crate::top::c", last),
            ("crate::top::leaf", "pub struct L;"),
        ];
        imports_in_circles(&modules.map(|(path, code)| (path.to_owned(), code.to_owned())).into())
    };
    assert!(circles("use super::leaf::L;").is_empty());
    let expected = [("a", "b"), ("b", "c"), ("c", "a")];
    let expected = expected.map(|(from, to)| format!("crate::top::{from} -> crate::top::{to}"));
    assert_eq!(circles("use crate::top::A;"), expected);
}
