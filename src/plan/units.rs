//! Sizes, rates, shares and durations, as people type them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::format;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes(pub u64);

/// A size, or a share of a whole that is known later.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SizeOrShare {
    Bytes(Bytes),
    Share(Share),
}

/// A fraction from 0 to 1, typed as a percentage.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Share(pub f64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Speed {
    BytesPerSecond(f64),
    Iops(f64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Rate {
    #[default]
    Unlimited,
    Fixed(Speed),
    OfPeak(Share),
}

const PREFIXES: [&str; 6] = ["", "k", "m", "g", "t", "p"];
const LONGEST_DURATION: Duration = Duration::from_secs(365 * 24 * 3600);

/// Splits `1.5 GiB` into 1.5 and `GiB`.
fn split_number(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let number: f64 = text[..end].parse().ok()?;
    number.is_finite().then(|| (number, text[end..].trim_start()))
}

fn power_of(prefix: &str) -> Option<i32> {
    PREFIXES.iter().position(|known| *known == prefix).map(|power| power as i32)
}

impl Bytes {
    pub const SECTOR: Self = Self(512);
    pub const PAGE: Self = Self::kib(4);
    /// Leaves room to add sizes without overflow, and is exact as a float.
    pub const LARGEST: Self = Self(1 << 53);

    pub const fn kib(count: u64) -> Self {
        Self(count << 10)
    }

    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }

    pub const fn gib(count: u64) -> Self {
        Self(count << 30)
    }

    pub fn round_down_to(self, unit: Self) -> Self {
        Self(self.0 - self.0 % unit.0.max(1))
    }

    /// Returns the largest size that divides all of `sizes`.
    pub fn common_divisor(sizes: impl IntoIterator<Item = Self>) -> Self {
        fn divisor(a: u64, b: u64) -> u64 {
            if b == 0 { a } else { divisor(b, a % b) }
        }
        Self(sizes.into_iter().map(|size| size.0).fold(0, divisor))
    }

    /// Returns the shortest spelling that parses back to exactly this size.
    pub fn argument(self) -> String {
        let power = if self.0 == 0 { 0 } else { (self.0.trailing_zeros() as usize / 10).min(5) };
        format!("{}{}", self.0 >> (10 * power), PREFIXES[power])
    }
}

impl FromStr for Bytes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || "expected a size such as 512, 4k, 64KiB or 1.5g".to_owned();
        let (number, unit) = split_number(text).ok_or_else(expected)?;
        let unit = unit.to_lowercase();
        let prefix = unit.strip_suffix('b').unwrap_or(&unit);
        let prefix = prefix.strip_suffix('i').filter(|rest| !rest.is_empty()).unwrap_or(prefix);
        let power = power_of(prefix).ok_or_else(expected)?;
        let bytes = number * 1024f64.powi(power);
        if bytes > Self::LARGEST.0 as f64 {
            return Err(format!("the largest size is {}", Self::LARGEST));
        }
        if power == 0 && bytes.fract() != 0.0 {
            return Err("a number of bytes must be whole; add a unit, as in 1.5g".to_owned());
        }
        Ok(Self(bytes as u64))
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format::size(self.0))
    }
}

impl SizeOrShare {
    /// A share is rounded down to a multiple of `unit`; a size is taken as typed.
    pub fn of(self, whole: Bytes, unit: Bytes) -> Bytes {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Share(share) => Bytes((whole.0 as f64 * share.0) as u64).round_down_to(unit),
        }
    }
}

impl fmt::Display for SizeOrShare {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bytes(bytes) => f.write_str(&bytes.argument()),
            Self::Share(share) => share.fmt(f),
        }
    }
}

impl FromStr for SizeOrShare {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains('%') {
            text.parse().map(Self::Share)
        } else {
            text.parse().map(Self::Bytes)
        }
    }
}

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match split_number(text) {
            Some((number, "")) if 0.0 < number && number < 1.0 => Err(format!(
                "that is ambiguous; write {}% or {number}%",
                format::exact(number * 100.0)
            )),
            Some((percent, "" | "%")) if percent <= 100.0 => Ok(Self(percent / 100.0)),
            _ => Err("expected a percentage from 0% to 100%".to_owned()),
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", format::exact(self.0 * 100.0))
    }
}

impl Speed {
    pub fn iops(self, block: Bytes) -> f64 {
        match self {
            Self::BytesPerSecond(rate) => rate / block.0 as f64,
            Self::Iops(iops) => iops,
        }
    }
}

impl FromStr for Speed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || "expected a rate such as 70MB/s, 1GiB/s, 10000iops or 50kiops".to_owned();
        let (number, typed_unit) = split_number(text).ok_or_else(expected)?;
        if matches!(typed_unit, "Kb/s" | "Mb/s" | "Gb/s" | "Tb/s") {
            let bytes = typed_unit.replace('b', "B");
            return Err(format!(
                "{typed_unit} is ambiguous, bits or bytes; write {bytes} for bytes"
            ));
        }
        if number == 0.0 {
            return Err("a rate must be above zero".to_owned());
        }
        let unit = typed_unit.to_lowercase();
        let scaled = |prefix: &str, base: f64| Some(number * base.powi(power_of(prefix)?));
        let speed = if let Some(prefix) = unit.strip_suffix("iops") {
            scaled(prefix.trim_end(), 1000.0).map(Self::Iops)
        } else if let Some(prefix) = unit.strip_suffix("ib/s").filter(|prefix| !prefix.is_empty()) {
            scaled(prefix, 1024.0).map(Self::BytesPerSecond)
        } else {
            unit.strip_suffix("b/s")
                .and_then(|prefix| scaled(prefix, 1000.0))
                .map(Self::BytesPerSecond)
        };
        speed.ok_or_else(expected)
    }
}

/// A speed is spelt so that it parses back, and in binary units where it is whole in them.
impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MIB: f64 = (1 << 20) as f64;
        match *self {
            Self::Iops(iops) => write!(f, "{}iops", format::exact(iops)),
            Self::BytesPerSecond(rate) if rate % MIB == 0.0 => write!(f, "{}MiB/s", rate / MIB),
            Self::BytesPerSecond(rate) => write!(f, "{}MB/s", format::exact(rate / 1e6)),
        }
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("unlimited") {
            return Ok(Self::Unlimited);
        }
        if !text.contains('%') {
            return text.parse().map(Self::Fixed);
        }
        match text.parse()? {
            Share(0.0) => Err("a rate must be above zero".to_owned()),
            share => Ok(Self::OfPeak(share)),
        }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unlimited => f.write_str("unlimited"),
            Self::Fixed(speed) => speed.fmt(f),
            Self::OfPeak(share) => share.fmt(f),
        }
    }
}

pub fn parse_count(text: &str) -> Result<u64, String> {
    let scaled = split_number(text.trim()).and_then(|(number, unit)| match &*unit.to_lowercase() {
        "" => Some(number),
        "k" => Some(number * 1e3),
        "m" => Some(number * 1e6),
        _ => None,
    });
    let whole = scaled
        .filter(|count| (count - count.round()).abs() < 1e-6)
        .map(|count| count.round() as u64);
    whole.ok_or_else(|| {
        "expected a whole number, as in 500, 100k or 1m, where k is 1,000".to_owned()
    })
}

/// A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = match split_number(text) {
        Some((seconds, "")) => Duration::try_from_secs_f64(seconds).ok(),
        _ => humantime::parse_duration(&text.to_lowercase().replace(['µ', 'μ'], "u")).ok(),
    };
    match duration {
        Some(duration) if duration <= LONGEST_DURATION => Ok(duration),
        Some(_) => Err("the longest time is 365 days".to_owned()),
        None => Err("expected a time such as 500ms, 1.5s or 10m".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn sizes_are_binary_however_typed() {
        for text in ["4k", "4K", "4KB", "4kb", "4KiB", "4 KiB", "4Ki", "4096", "4096b", " 4k "] {
            assert_eq!(text.parse(), Ok(Bytes(4096)), "{text}");
        }
        assert_eq!("1.5g".parse(), Ok(Bytes(1_610_612_736)));
        assert_eq!("4GiB".parse(), Ok(Bytes::mib(4096)));
        for text in ["", "k", "-4k", "4x", "4ib", "1.5", "1e3", "4..0k", "9999p", "4 k b"] {
            assert!(text.parse::<Bytes>().is_err(), "{text}");
        }
    }

    #[test]
    fn rates_follow_their_unit() {
        assert_eq!("70MB/s".parse(), Ok(Speed::BytesPerSecond(70e6)));
        assert_eq!("70mb/s".parse(), Ok(Speed::BytesPerSecond(70e6)));
        assert_eq!("70 MiB/s".parse(), Ok(Speed::BytesPerSecond(73_400_320.0)));
        assert_eq!("50kIOPS".parse(), Ok(Speed::Iops(50_000.0)));
        assert_eq!("50%".parse(), Ok(Rate::OfPeak(Share(0.5))));
        assert!("70Mb/s".parse::<Speed>().unwrap_err().contains("ambiguous"));
        for text in ["70", "70m", "0iops", "0%", "101%", "iops"] {
            assert!(text.parse::<Rate>().is_err(), "{text}");
        }
    }

    #[test]
    fn durations_take_fractions_and_bare_seconds() {
        let cases = [("0", 0), ("2", 2000), ("1.5s", 1500), ("250MS", 250), ("2M", 120_000)];
        for (text, ms) in cases {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(ms)), "{text}");
        }
        assert!(parse_duration("400days").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn printed_values_parse_back(count in 1u64..1 << 20, shift in 0u32..32) {
            let bytes = Bytes(count << shift);
            prop_assert_eq!(bytes.argument().parse(), Ok(bytes));
            let speed = Speed::Iops(count as f64);
            prop_assert_eq!(speed.to_string().parse(), Ok(speed));
        }

        #[test]
        fn any_accepted_size_is_in_range(text in "[0-9.]{0,24} ?[kKmMgGpPiIbBµ%]{0,3}") {
            if let Ok(SizeOrShare::Bytes(bytes)) = text.parse() {
                prop_assert!(bytes <= Bytes::LARGEST);
            }
        }
    }
}
