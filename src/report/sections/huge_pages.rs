//! Says where figures depend on huge pages, which most programs do not use.

use crate::plan::{Pages, format};
use crate::record::{AnalysedCase, Case};
use crate::report::describe;

fn has_huge(case: &Case) -> bool {
    case.pages().is_some_and(|pages| pages != Pages::Normal.word())
}

/// Returns the words that end a verdict on `cases`. There are none if all had normal pages.
pub fn caveat<'a>(cases: impl IntoIterator<Item = &'a AnalysedCase<'a>>) -> String {
    let (huge, normal): (Vec<_>, Vec<_>) = cases.into_iter().partition(|case| has_huge(case));
    let Some(pages) = huge.first().and_then(|case| case.pages()).map(describe::pages) else {
        return String::new();
    };
    if normal.is_empty() {
        return format!(", with buffers in {pages}");
    }
    let labels: Vec<_> = huge.iter().map(|case| case.label.as_str()).collect();
    format!(", with {pages} only for {}", format::first_few(&labels))
}
