//! The manual's pages, taken apart.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::SOURCE;
use crate::support::files::names_in;

#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    pub headings: Vec<String>,
    pub links: Vec<String>,
    /// The code blocks that are indented, or marked as shell.
    pub scripts: Vec<String>,
}

pub fn all() -> Vec<Page> {
    let names = names_in(&format!("{SOURCE}/docs"));
    let chapters = names.iter().filter(|name| name.ends_with(".md"));
    let paths = chapters.map(|name| format!("docs/{name}")).chain(["README.md".to_owned()]);
    paths.map(|path| Page::read(&Path::new(SOURCE).join(path))).collect()
}

impl Page {
    pub fn read(path: &Path) -> Self {
        let markdown = fs::read_to_string(path).unwrap();
        let mut page = Self { path: path.canonicalize().unwrap(), ..Self::default() };
        let (mut text, mut is_script) = (String::new(), false);
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    is_script = match kind {
                        CodeBlockKind::Indented => true,
                        CodeBlockKind::Fenced(language) => ["", "sh", "bash"].contains(&&*language),
                    };
                }
                Event::Text(piece) | Event::Code(piece) => text += &piece,
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::End(TagEnd::CodeBlock) if is_script => page.scripts.push(text.clone()),
                _ => {}
            }
        }
        page
    }
}

/// The words of each line of a shell script.
pub fn commands_in(script: &str) -> Vec<Vec<String>> {
    let words = |line| shlex::split(line).unwrap_or_else(|| panic!("unbalanced quotes in {line}"));
    script.replace("\\\n", "").lines().map(words).filter(|words| !words.is_empty()).collect()
}
