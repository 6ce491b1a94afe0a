//! Whatever the manual points to exists.

use std::path::Path;

use crate::SOURCE;
use crate::pages::{self, Page, commands_in};

/// The name that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    heading.to_lowercase().chars().filter(kept).collect::<String>().replace(' ', "-")
}

fn leads_somewhere(page: &Page, link: &str) -> bool {
    let (file, section) = link.split_once('#').unwrap_or((link, ""));
    let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
    let has_section = || Page::read(&path).headings.iter().any(|title| anchor(title) == section);
    path.exists() && (section.is_empty() || has_section())
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let mut broken = Vec::new();
    for page in pages::all() {
        let local = page.links.iter().filter(|link| !link.contains("://"));
        let dead = local.filter(|link| !leads_somewhere(&page, link));
        broken.extend(dead.map(|link| format!("{link} in {}", page.path.display())));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = Page::read(&Path::new(SOURCE).join("README.md"));
    for page in pages::all().iter().filter(|page| page.path != readme.path) {
        let is_linked = readme.links.iter().any(|link| page.path.ends_with(link));
        assert!(is_linked, "nothing leads to {}", page.path.display());
    }
}

#[test]
fn the_scripts_test_suites_and_benchmarks_in_commands_exist() {
    let scripts = pages::all().into_iter().flat_map(|page| page.scripts);
    let words = scripts.flat_map(|script| commands_in(&script)).flatten().collect::<Vec<_>>();
    let paths: Vec<_> = (words.iter().zip(&words[1..]))
        .filter_map(|(before, word)| match before.as_str() {
            "--test" => Some(format!("tests/{word}")),
            "--bench" => Some(format!("benches/{word}")),
            _ => (word.starts_with("scripts/") || word.starts_with("lab/")).then(|| word.clone()),
        })
        .collect();
    assert!(paths.iter().any(|path| path == "scripts/test"), "{paths:?}");
    for path in paths {
        assert!(Path::new(SOURCE).join(&path).exists(), "there is no {path}");
    }
}
