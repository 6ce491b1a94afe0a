//! Sizes, counts and times as fio reads them, which is not as the rest of iotoll does.

use std::cell::Cell;
use std::time::Duration;

use super::arithmetic::{self, Suffix, leading_number};
use crate::plan::{Bytes, Share, SizeOrShare};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const MICROSECOND: Duration = Duration::from_micros(1);
const MAX_TIME: Duration = Duration::from_secs(365 * 24 * 3600);

pub type Parsed<T> = Result<T, String>;

/// The text after an option's `=`, or a piece of it.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    /// The text keeps its leading spaces, which change what fio reads.
    pub typed: &'a str,
    /// Under `kb_base=1000`, `k` is 1,000 and `KiB` is 1,024. Otherwise it is the other way round.
    pub decimal_k: bool,
    /// A keyword such as `$ncpus` makes fio do arithmetic without parentheses.
    pub had_keyword: bool,
    /// Parsing sets this where fio would not read the evident meaning.
    pub is_misread: &'a Cell<bool>,
}

impl<'a> Value<'a> {
    pub fn text(self) -> &'a str {
        self.typed.trim()
    }

    pub fn split(self, separators: &'a [char]) -> impl Iterator<Item = Self> {
        self.typed.split(separators).map(move |typed| Self { typed, ..self })
    }

    /// Splits the value at the first `separator`, if it has one.
    pub fn cut(self, separator: char) -> (Self, Option<Self>) {
        match self.typed.split_once(separator) {
            Some((typed, rest)) => (Self { typed, ..self }, Some(Self { typed: rest, ..self })),
            None => (self, None),
        }
    }

    /// `a,b,c` is for reads, writes and trims. The last stands for those left out, and an empty one
    /// leaves its direction as it was.
    pub fn by_direction<T: Clone>(
        self,
        earlier: &[T; 3],
        parse: impl Fn(Self) -> Parsed<T>,
    ) -> Parsed<[T; 3]> {
        let (pieces, mut values) = (Vec::from_iter(self.split(&[','])), earlier.clone());
        if pieces.len() > values.len() {
            return Err("expected at most three values: for reads, writes and trims".to_owned());
        }
        let pieces = pieces.iter().chain(pieces.last().into_iter().cycle());
        for (value, piece) in
            values.iter_mut().zip(pieces).filter(|(_, one)| !one.text().is_empty())
        {
            *value = parse(*piece)?;
        }
        Ok(values)
    }

    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Parsed<T> {
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(self.text()));
        chosen.map(|(_, value)| *value).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            format!("expected one of {}", words.join(", "))
        })
    }

    pub fn boolean(self) -> Parsed<bool> {
        self.choice(&[("0", false), ("1", true)])
    }

    /// Counts take the suffixes of sizes.
    pub fn count(self) -> Parsed<u64> {
        let number = self.number(&|letters| self.bytes_in(letters))?;
        let is_bare = leading_number(self.text()).is_some_and(|(_, rest)| rest.is_empty());
        if number > Bytes::LARGEST.0 as f64 {
            Err(format!("that is absurdly large; the limit is {}", Bytes::LARGEST))
        } else if is_bare && number.fract() != 0.0 {
            Err("expected a whole number, or a unit as in 1.5g".to_owned())
        } else {
            Ok(number as u64)
        }
    }

    pub fn count_in(self, least: u32, most: u32) -> Parsed<u32> {
        let count = u32::try_from(self.count()?).ok();
        let count = count.filter(|count| (least..=most).contains(count));
        count.ok_or_else(|| format!("expected a number from {least} to {most}"))
    }

    pub fn size(self) -> Parsed<Bytes> {
        self.count().map(Bytes)
    }

    /// Parses one size, or two as in `4k-64k`, and puts the smaller first.
    pub fn size_range(self) -> Parsed<(Bytes, Bytes)> {
        let separators: &[char] = if self.text().starts_with('(') { &[':'] } else { &['-', ':'] };
        let ends: Vec<_> = self.split(separators).map(Self::size).collect::<Parsed<_>>()?;
        range(&ends).ok_or("expected a size, or a range such as 4k-64k".to_owned())
    }

    pub fn extent(self) -> Parsed<SizeOrShare> {
        if self.text().ends_with('%') {
            self.percentage().map(SizeOrShare::Share)
        } else {
            self.size().map(SizeOrShare::Bytes)
        }
    }

    /// The sign is optional, and may be doubled as it is in a script's format string.
    pub fn percentage(self) -> Parsed<Share> {
        let number = Self { typed: self.typed.trim_end().trim_end_matches('%'), ..self };
        let percent = number.number(&|_| Err(String::new())).ok();
        let percent = percent.filter(|percent| *percent <= 100.0);
        Ok(Share(percent.ok_or("expected a percentage from 0 to 100")? / 100.0))
    }

    /// A bare number counts `bare_unit`s, except in parentheses, where it is microseconds.
    pub fn time(self, bare_unit: Duration) -> Parsed<Duration> {
        let number = self.number(&|letters| self.microseconds_in(letters))?;
        let is_in_microseconds =
            self.text().ends_with(char::is_alphabetic) || self.text().starts_with('(');
        let unit = if is_in_microseconds { MICROSECOND } else { bare_unit };
        let time = Duration::try_from_secs_f64(number * unit.as_secs_f64()).ok();
        time.filter(|time| *time <= MAX_TIME).ok_or("the longest time is 365 days".to_owned())
    }

    /// fio reads only the leading digits of a value that it does not expect.
    fn number(self, suffix: Suffix) -> Parsed<f64> {
        let text = self.text();
        let is_sum = text.starts_with('(') || self.had_keyword;
        let (number, fio_follows) = if is_sum || text.contains('*') {
            (arithmetic::evaluate(text, suffix)?, is_sum)
        } else {
            let (number, unit) = leading_number(text).ok_or("expected a number")?;
            let is_spaced = self.typed.starts_with(char::is_whitespace)
                || unit.starts_with(char::is_whitespace);
            let factor = if unit.is_empty() { 1.0 } else { suffix(unit.trim_start())? };
            let has_point = text[..text.len() - unit.len()].contains('.');
            (number * factor, !is_spaced && !has_point)
        };
        let digits = text.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
        let is_hex = text.to_lowercase().starts_with("0x");
        if !fio_follows && !is_hex && digits.parse() != Ok(number) {
            self.is_misread.set(true);
        }
        if number < 0.0 { Err("it comes to less than zero".to_owned()) } else { Ok(number) }
    }

    fn bytes_in(self, typed: &str) -> Parsed<f64> {
        let lowered = typed.to_lowercase();
        let unit = lowered.strip_suffix("/s").unwrap_or(&lowered);
        if ["b", "byte", "bytes"].contains(&unit) {
            return Ok(1.0);
        }
        let scaled = (1..).zip("kmgtp".chars()).find_map(|(power, prefix)| {
            let is_decimal = match unit.strip_prefix(prefix)? {
                "" | "b" | "i" | "byte" | "bytes" => self.decimal_k,
                "ib" => !self.decimal_k,
                _ => return None,
            };
            Some(if is_decimal { 1000f64 } else { 1024f64 }.powi(power))
        });
        scaled.ok_or_else(|| format!("`{typed}` is no unit; write as in 512, 4k, 1.5g or (4*1024)"))
    }

    fn microseconds_in(self, typed: &str) -> Parsed<f64> {
        let unit = typed.to_lowercase();
        // fio takes any other unit, even `sec`, for microseconds.
        if !matches!(unit.as_bytes(), b"d" | b"h" | b"m" | b"s" | [b'm' | b'u', b's', ..]) {
            self.is_misread.set(true);
        }
        let time = humantime::parse_duration(&format!("1{unit}"));
        let expected = |_| format!("`{typed}` is no unit of time; write as in 500ms, 30s or 10m");
        time.map(|time| time.as_micros() as f64).map_err(expected)
    }
}

/// Returns the smaller and the larger of one or two `ends`.
pub fn range<T: Copy + Ord>(ends: &[T]) -> Option<(T, T)> {
    if ends.len() > 2 { None } else { ends.iter().copied().min().zip(ends.iter().copied().max()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the value, and whether fio would misread it.
    fn read<T>(typed: &str, parse: impl Fn(Value) -> Parsed<T>) -> (Parsed<T>, bool) {
        let is_misread = &Cell::new(false);
        (parse(Value { typed, decimal_k: false, had_keyword: false, is_misread }), is_misread.get())
    }

    #[test]
    fn sizes_mean_what_they_mean_to_fio() {
        for (typed, bytes) in [
            ("4k", 4096),
            ("4KB", 4096),
            ("4Ki", 4096),
            ("4KiB", 4000),
            ("1GiB", 1_000_000_000),
            ("0x10k", 16384),
            (" 512", 512),
            ("(4*1024)", 4096),
            ("10MB/s", 10 << 20),
        ] {
            assert_eq!(read(typed, |value| value.size()), (Ok(Bytes(bytes)), false), "{typed}");
        }
        let swapped = |typed| read(typed, |value| Value { decimal_k: true, ..value }.size()).0;
        assert_eq!(["4k", "4KiB"].map(swapped), [Ok(Bytes(4000)), Ok(Bytes(4096))]);
        for typed in ["", "k", "-1", "4x", "1.5", "1e3", "1,5g", "8k-4k", "10Mbit", "2z", "99999p"]
        {
            assert!(read(typed, |value| value.size()).0.is_err(), "{typed}");
        }
    }

    #[test]
    fn what_fio_misreads_gets_its_evident_meaning_and_a_warning() {
        for (typed, bytes) in [("1.5G", 3 << 29), (" 4k", 4096), ("4 k", 4096), ("2*8", 16)] {
            assert_eq!(read(typed, |value| value.size()), (Ok(Bytes(bytes)), true), "{typed}");
        }
        for (typed, ms, is_misread) in [
            ("10", 10_000, false),
            ("2M", 120_000, false),
            ("5msec", 5, false),
            ("(2000*1000)", 2000, false),
            ("10sec", 10_000, true),
            ("10min", 600_000, true),
            ("1.5", 1500, true),
            (" 2m", 120_000, true),
        ] {
            let expected = (Ok(Duration::from_millis(ms)), is_misread);
            assert_eq!(read(typed, |value| value.time(SECOND)), expected, "{typed}");
        }
    }

    #[test]
    fn commas_separate_directions() {
        for (typed, expected) in
            [("8", [8, 8, 8]), ("8,32", [8, 32, 32]), (",8", [4, 8, 8]), ("8,", [8, 4, 4])]
        {
            let set = |value: Value| value.by_direction(&[4; 3], Value::count);
            assert_eq!(read(typed, set).0, Ok(expected), "{typed}");
        }
        assert_eq!(read("100%%", |value| value.extent()).0, Ok(SizeOrShare::Share(Share(1.0))));
    }
}
