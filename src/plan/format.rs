//! Figures for people to read: three significant digits, and a unit that fits.

/// A unit and its worth in the base unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub factor: f64,
    pub unit: &'static str,
}

/// The units of one quantity, smallest first.
#[derive(Clone, Copy, Debug)]
pub struct Quantity(&'static [(f64, &'static str)]);

pub const PLAIN: Quantity = Quantity(&[(1.0, "")]);
pub const COUNT: Quantity = Quantity(&[(1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G")]);
pub const NANOSECONDS: Quantity =
    Quantity(&[(1.0, " ns"), (1e3, " µs"), (1e6, " ms"), (1e9, " s")]);
pub const SECONDS: Quantity = Quantity(&[(1e-9, " ns"), (1e-6, " µs"), (1e-3, " ms"), (1.0, " s")]);
pub const SHARE: Quantity = Quantity(&[(0.01, "%")]);
pub const FACTOR: Quantity = Quantity(&[(1.0, "x")]);
const KIB: f64 = 1024.0;
pub const BYTES: Quantity =
    Quantity(&[(1.0, " B"), (KIB, " KiB"), (KIB * KIB, " MiB"), (KIB * KIB * KIB, " GiB")]);
/// Drives' endurance is given in these units.
pub const DECIMAL_BYTES: Quantity =
    Quantity(&[(1.0, " B"), (1e3, " kB"), (1e6, " MB"), (1e9, " GB"), (1e12, " TB")]);
pub const BYTES_PER_SECOND: Quantity =
    Quantity(&[(1.0, " B/s"), (1e3, " kB/s"), (1e6, " MB/s"), (1e9, " GB/s"), (1e12, " TB/s")]);

impl Quantity {
    pub fn scale_for(self, value: f64) -> Scale {
        // 999.6 rounds to 1000, which reads better in the next unit.
        let fitting = self.0.iter().rfind(|(factor, _)| value.abs() >= factor * 0.9995);
        let &(factor, unit) = fitting.unwrap_or(&self.0[0]);
        Scale { factor, unit }
    }

    pub fn show(self, value: f64) -> String {
        let scale = self.scale_for(value);
        format!("{}{}", digits(value / scale.factor), scale.unit)
    }
}

/// Gives three significant digits, and at most four after the point.
pub fn digits(value: f64) -> String {
    if value.abs() < 0.00005 {
        return "0".to_owned();
    }
    let magnitude = (value.abs() / 0.9995).log10().floor();
    format!("{value:.*}", (2.0 - magnitude).clamp(0.0, 4.0) as usize)
}

/// Returns a number that the user typed, without the noise that arithmetic added.
pub fn exact(value: f64) -> String {
    format!("{value:.9}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

pub fn rate(bytes_per_second: f64) -> String {
    BYTES_PER_SECOND.show(bytes_per_second)
}

pub fn count(count: f64) -> String {
    COUNT.show(count)
}

pub fn nanoseconds(ns: f64) -> String {
    NANOSECONDS.show(ns)
}

pub fn seconds(seconds: f64) -> String {
    if seconds == 0.0 { "0 s".to_owned() } else { nanoseconds(seconds * 1e9) }
}

/// Gives a time that may run to days.
pub fn duration(time_seconds: f64) -> String {
    match time_seconds {
        ..600.0 => seconds(time_seconds),
        _ => Quantity(&[(60.0, " min"), (3600.0, " h")]).show(time_seconds),
    }
}

pub fn percent(share: f64) -> String {
    let percent = share * 100.0;
    format!("{percent:.*}%", usize::from(percent.abs() < 9.95))
}

/// Whole sizes are exact (`4 KiB`), and so are small ones (`2300 B`), which may be block sizes.
pub fn size(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = bytes.max(1).ilog2() as usize / 10;
    let unit_bytes = 1u64 << (10 * power);
    if bytes.is_multiple_of(unit_bytes) {
        format!("{} {}", bytes / unit_bytes, UNITS[power])
    } else if bytes < 100_000 {
        format!("{bytes} B")
    } else {
        format!("{} {}", digits(bytes as f64 / unit_bytes as f64), UNITS[power])
    }
}

/// Gives `1 round` or `2 rounds`.
pub fn plural(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Gives a list such as `a, b, c, 5 more`.
pub fn first_few(names: &[&str]) -> String {
    const MOST_NAMED: usize = 3;
    match names.split_at_checked(MOST_NAMED) {
        Some((named, rest @ [_, ..])) => format!("{}, {} more", named.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// Returns a word as a POSIX shell would need it typed. A leading `~/` stays live.
pub fn shell_word(word: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || "-_./,:=%+@".contains(c);
    match word.strip_prefix("~/") {
        Some(rest) if !rest.starts_with('~') => format!("~/{}", shell_word(rest)),
        _ if word == "~" || (!word.is_empty() && word.chars().all(plain)) => word.to_owned(),
        _ => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_have_three_digits_and_a_fitting_unit() {
        assert_eq!(rate(999.6e6), "1.00 GB/s");
        assert_eq!(rate(16.922e6), "16.9 MB/s");
        assert_eq!(nanoseconds(99_960.0), "100 µs");
        assert_eq!(nanoseconds(3.6e12), "3600 s");
        assert_eq!(count(50_000.0), "50.0k");
        assert_eq!(digits(0.04567), "0.0457");
        assert_eq!([4096, 2300, 1_610_612_736].map(size), ["4 KiB", "2300 B", "1.50 GiB"]);
    }

    #[test]
    fn shell_words_are_inert() {
        let words = ["/mnt/a", "iops>50k", "it's", "~/my disk", "$(x)", ""];
        let quoted = ["/mnt/a", "'iops>50k'", r"'it'\''s'", "~/'my disk'", "'$(x)'", "''"];
        assert_eq!(words.map(shell_word), quoted);
    }
}
