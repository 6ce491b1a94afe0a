//! The record reader, and all that is done with a record once it is read.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};

use crate::analysis;
use crate::analysis::diff::{DEFAULT_ALLOWANCE_SHARE, Diff, DiffSettings};
use crate::plan::MetricKind;
use crate::record::Record;
use crate::report::{self, Detail, Document};

/// Words that some part of the analysis looks for, and text that a format must escape.
const WORDS: &str = "survey run layers zones tune watch fio measure warmup probe discarded steal \
    headroom search done failed skipped read write mixed trim seq random direct buffered cached \
    mmap uring null sg tape profile own kernel_thread process fdatasync filemap_read [unknown] \
    file block directory disk loop stacked nfs filesystem tmpfs 1 4k 50% 70MB/s 10iops p99<1ms \
    flush.p99<1ms iops>5 </script> \"'`$| \u{1b}[2J \u{202e}日本é\0";

/// The bytes are a file given to `iotoll report` and to `iotoll diff`. Returns whether it opened.
pub fn record(bytes: &[u8]) -> bool {
    let Ok(records) = Record::parse(bytes, "input") else { return false };
    let records = Vec::from_iter(records.iter().map(analysis::analyse));
    for record in &records {
        render(&report::of_record(record, Detail::Long));
    }
    let saved = serde_json::to_vec(&records).expect("a record has only string keys");
    Record::parse(&saved, "output").expect("what was read can be saved and read again");

    report::html::of_records(&records, false);
    report::csv::render(&records);
    report::standalone_chart::svg(&records);
    report::standalone_chart::gnuplot(&records);

    let terms = DiffSettings {
        margin_share: records[0].settings.margin(),
        allowance_share: DEFAULT_ALLOWANCE_SHARE,
        strict: false,
        fail_on_share: Some(0.1),
        metrics: MetricKind::ALL.to_vec(),
    };
    render(&report::diff::of_diff(&Diff::of(&records, &records, terms), ["old", "new"]));
    true
}

fn render(document: &Document) {
    let shown = report::terminal::render(document, 60);
    assert!(!shown.contains("\u{1b}[2J"), "a record can clear the terminal");
    report::markdown::render(document);
}

/// A few edits that leave JSON whole, as changing bytes at random seldom does.
pub fn mutate_record(bytes: &[u8], seed: u64) -> Option<Vec<u8>> {
    let mut root: Value = serde_json::from_slice(bytes).ok()?;
    let mut edit = Mutation { rng: Xoshiro256PlusPlus::seed_from_u64(seed), path: Vec::new() };
    for _ in 0..edit.rng.random_range(1..=6) {
        edit.path.clear();
        edit.choose_path(&root);
        edit.apply(&mut root, 0);
    }
    serde_json::to_vec(&root).ok()
}

struct Mutation {
    rng: Xoshiro256PlusPlus,
    /// The key to follow in each object on the way, and `None` for each list.
    path: Vec<Option<String>>,
}

impl Mutation {
    /// Settings are few and counters many, so it goes down by keys rather than picking any leaf.
    fn choose_path(&mut self, value: &Value) {
        let (step, inner) = match value {
            Value::Object(fields) => {
                let fields: Vec<_> = fields.iter().collect();
                let weight = |(_, inner): &(&String, &Value)| match inner {
                    Value::Array(items) if items.first().is_some_and(Value::is_object) => 12,
                    Value::Object(_) => 4,
                    _ => 1,
                };
                let Ok((key, inner)) = fields.choose_weighted(&mut self.rng, weight) else {
                    return;
                };
                (Some((*key).clone()), *inner)
            }
            Value::Array(items) if self.rng.random_ratio(7, 8) => {
                let Some(inner) = items.choose(&mut self.rng) else { return };
                (None, inner)
            }
            _ => return,
        };
        self.path.push(step);
        self.choose_path(inner);
    }

    /// In a list it edits one item or all, so that an extreme stands alone or adds up.
    fn apply(&mut self, value: &mut Value, depth: usize) {
        match (self.path.get(depth).cloned(), value) {
            (None, value) => self.replace(value),
            (Some(Some(key)), value) => {
                value.get_mut(key).into_iter().for_each(|inner| self.apply(inner, depth + 1));
            }
            (Some(None), Value::Array(items)) if !items.is_empty() => {
                let one = self.rng.random_range(0..items.len());
                let chosen = if self.rng.random() { one..one + 1 } else { 0..items.len() };
                items[chosen].iter_mut().for_each(|inner| self.apply(inner, depth + 1));
            }
            _ => {}
        }
    }

    fn replace(&mut self, value: &mut Value) {
        let rng = &mut self.rng;
        match value {
            Value::Bool(flag) => *flag = !*flag,
            Value::Number(number) if number.is_f64() => {
                let scaled = number.as_f64().unwrap_or(1.0) * rng.random_range(0.0..4.0);
                *value = json!([0.0, -1.0, 5e-324, 1e-9, 1e9, f64::MAX, scaled].choose(rng));
            }
            Value::Number(_) => {
                let any = rng.random::<u64>() >> rng.random_range(0..64);
                *value = json!([0, 1, 2, u32::MAX.into(), 1 << 53, u64::MAX, any].choose(rng));
            }
            Value::String(_) => *value = json!(WORDS.split(' ').collect::<Vec<_>>().choose(rng)),
            Value::Array(items) => match rng.random_range(0..3) {
                0 => items.truncate(rng.random_range(0..=items.len())),
                1 => items.reverse(),
                _ => items.extend(items.choose(rng).cloned()),
            },
            Value::Null | Value::Object(_) => {}
        }
    }
}
