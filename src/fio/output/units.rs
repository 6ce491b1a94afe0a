//! Numbers as fio's text gives them.

use crate::fio::job::Units;

const PREFIXES: [&str; 7] = ["", "k", "M", "G", "T", "P", "E"];
const BINARY_PREFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// A prefix is used only once the number has more than `width` digits.
fn scaled(mut value: f64, width: usize, base: f64, prefixes: [&str; 7]) -> String {
    let mut power = 0;
    while value >= 10f64.powi(width as i32) && power + 1 < prefixes.len() {
        (value, power) = (value / base, power + 1);
    }
    let digits = (value as u64).max(1).ilog10() as usize + 1;
    match power {
        0 => (value as u64).to_string(),
        _ => format!("{value:.*}{}", width.saturating_sub(digits + 1), prefixes[power]),
    }
}

pub fn count(value: f64, width: usize) -> String {
    scaled(value, width, 1000.0, PREFIXES)
}

/// In the job's own base, and then in the other.
pub fn bytes(value: u64, units: &Units) -> [String; 2] {
    in_both_bases(value as f64, "B", units)
}

/// Writes a rate of so many bytes each second, without the "/s".
pub fn rate(value: u64, units: &Units) -> [String; 2] {
    if units.in_bits {
        in_both_bases(8.0 * value as f64, "bit", units)
    } else {
        bytes(value, units)
    }
}

fn in_both_bases(value: f64, unit: &str, units: &Units) -> [String; 2] {
    let binary = scaled(value, units.digits, 1024.0, BINARY_PREFIXES) + unit;
    let decimal = count(value, units.digits) + unit;
    if units.is_decimal { [decimal, binary] } else { [binary, decimal] }
}

/// The unit's name, and the nanoseconds in it, for times from `least_ns` to `most_ns`.
pub fn time_unit(least_ns: u64, most_ns: u64, deviation_ns: f64) -> (&'static str, u64) {
    let suits = |unit_ns: u64| {
        least_ns > 2 * unit_ns && most_ns >= 100 * unit_ns && deviation_ns > unit_ns as f64
    };
    [("msec", 1_000_000), ("usec", 1000)]
        .into_iter()
        .find(|(_, unit_ns)| suits(*unit_ns))
        .unwrap_or(("nsec", 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected texts are those that fio 3.33 printed.
    #[test]
    fn numbers_are_written_as_fio_writes_them() {
        assert_eq!(
            [8281.9, 24_310.0, 148_200.0].map(|iops| count(iops, 4)),
            ["8281", "24.3k", "148k"]
        );
        let usual = &Units::default();
        assert_eq!(bytes(4_192_900, usual), ["4095KiB", "4193kB"]);
        assert_eq!(bytes(20_480, usual), ["20.0KiB", "20.5kB"]);
        assert_eq!(bytes(524_288_000, usual), ["500MiB", "524MB"]);
        let bits = &Units { in_bits: true, digits: 6, is_decimal: false };
        assert_eq!(rate(41_859_620, bits), ["327028Kibit", "334877kbit"]);
    }
}
