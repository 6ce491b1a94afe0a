//! The values that a workload's settings can take, and their spellings.

use std::fmt;
use std::str::FromStr;

use super::{Bytes, format};

/// Declares an enum of plain words. Records keep the words, so a `String` compares with one.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_doc])* $variant,)+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)+];
            pub const WORDS: &[&str] = &[$($word,)+];

            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let mut all = Self::ALL.iter().copied();
                all.find(|value| value.word().eq_ignore_ascii_case(text.trim()))
                    .ok_or_else(|| format!("expected one of {}", Self::WORDS.join(", ")))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.word())
            }
        }

        impl PartialEq<$name> for String {
            fn eq(&self, value: &$name) -> bool {
                self == value.word()
            }
        }
    };
}
pub(crate) use words;

words!(Op {
    Read = "read",
    Write = "write",
    Mixed = "mixed",
    Trim = "trim",
});

words!(
    /// Where the loop of a kernel engine runs.
    Loop {
        /// The whole trial is one system call.
        Kernel = "kernel",
        User = "user",
    }
);

words!(Mode {
    Direct = "direct",
    /// I/O goes through the page cache, which is kept cold.
    Buffered = "buffered",
    /// I/O goes through the page cache, which is warmed on purpose.
    Cached = "cached",
    /// I/O goes through the page cache, which drops each page after use.
    Dontcache = "dontcache",
});

words!(FlushWith {
    Fdatasync = "fdatasync",
    Fsync = "fsync",
    /// Each write returns only once it is durable, with no separate request.
    Dsync = "dsync",
});

words!(Allocation {
    New = "new",
    Overwrite = "overwrite",
    Prealloc = "prealloc",
});

words!(
    /// The size of the memory pages that hold a thread's buffers.
    Pages {
        Normal = "normal",
        Huge = "huge",
    }
);

words!(Switch {
    On = "on",
    Off = "off",
});

/// The size of a tape's blocks. Zero means variable: each write is one record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TapeBlock(pub Bytes);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    Sequential,
    /// No block repeats within a pass.
    Random,
    /// Each offset is drawn by itself, so blocks may repeat.
    Uniform,
    Zipf {
        exponent: f64,
    },
    /// Popularity follows a bell curve, blurred over this percentage of the blocks.
    Normal {
        blur: f64,
    },
    /// This share of the blocks gets all but this share of the requests.
    Pareto {
        share: f64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Data {
    Random,
    Zeros,
    Compressible { ratio: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flush {
    End,
    Never,
    Every(u64),
}

/// CPU numbers, typed as `0,2-5`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CpuList(pub Vec<usize>);

impl Op {
    pub fn writes_data(self) -> bool {
        matches!(self, Self::Write | Self::Mixed)
    }

    /// Whether the operation can lose what the target holds.
    pub fn destroys(self) -> bool {
        self != Self::Read
    }
}

impl Pages {
    /// Chooses the pages for buffers that come to `bytes`. Huge pages are far cheaper to pin and to
    /// look up for each I/O, but small buffers gain nothing from them.
    pub fn cheapest_for(bytes: Bytes) -> Self {
        if bytes >= Bytes::kib(128) { Self::Huge } else { Self::Normal }
    }
}

impl Pattern {
    /// Whether some blocks are more popular than others.
    pub fn is_skewed(self) -> bool {
        matches!(self, Self::Zipf { .. } | Self::Pareto { .. } | Self::Normal { .. })
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let (law, number) = text.split_once(':').unwrap_or((&text, ""));
        match (law, number.parse::<f64>().ok()) {
            ("seq" | "sequential", _) if law == text => Ok(Self::Sequential),
            ("random" | "rand", _) if law == text => Ok(Self::Random),
            ("uniform", _) if law == text => Ok(Self::Uniform),
            ("zipf", Some(exponent)) if exponent > 0.0 && exponent <= 10.0 => Ok(Self::Zipf { exponent }),
            ("pareto", Some(share)) if share > 0.0 && share < 1.0 => Ok(Self::Pareto { share }),
            ("normal", Some(blur @ 0.0..100.0)) => Ok(Self::Normal { blur }),
            _ => Err("expected seq, random, uniform, zipf:N (up to 10), pareto:N (below 1) or normal:N (below 100)"
                .to_owned()),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sequential => f.write_str("seq"),
            Self::Random => f.write_str("random"),
            Self::Uniform => f.write_str("uniform"),
            Self::Zipf { exponent } => write!(f, "zipf:{exponent}"),
            Self::Normal { blur } => write!(f, "normal:{blur}"),
            Self::Pareto { share } => write!(f, "pareto:{share}"),
        }
    }
}

impl FromStr for Data {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let ratio = text.split_once(':').and_then(|(before, after)| {
            Some(before.trim().parse::<f64>().ok()? / after.trim().parse::<f64>().ok()?)
        });
        match (text.as_str(), ratio) {
            ("random", _) | (_, Some(1.0)) => Ok(Self::Random),
            ("zeros" | "zeroes" | "zero", _) => Ok(Self::Zeros),
            (_, Some(ratio)) if (1.0..=100.0).contains(&ratio) => Ok(Self::Compressible { ratio }),
            _ => Err("expected random, zeros, or a compression ratio from 1:1 to 100:1".to_owned()),
        }
    }
}

impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Random => f.write_str("random"),
            Self::Zeros => f.write_str("zeros"),
            Self::Compressible { ratio } => write!(f, "{}:1", format::exact(*ratio)),
        }
    }
}

impl FromStr for Flush {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        match (text.as_str(), text.parse()) {
            ("end", _) => Ok(Self::End),
            ("never", _) => Ok(Self::Never),
            (_, Ok(writes @ 1..)) => Ok(Self::Every(writes)),
            _ => Err("expected end, never, or the number of writes between flushes".to_owned()),
        }
    }
}

impl fmt::Display for Flush {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::End => f.write_str("end"),
            Self::Never => f.write_str("never"),
            Self::Every(writes) => writes.fmt(f),
        }
    }
}

impl FromStr for TapeBlock {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("variable") {
            return Ok(Self::default());
        }
        text.parse().map(Self).map_err(|_| "expected variable, or a size such as 512".to_owned())
    }
}

impl fmt::Display for TapeBlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::default() {
            f.write_str("variable")
        } else {
            f.write_str(&self.0.argument())
        }
    }
}

impl FromStr for CpuList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        /// A mask of CPUs has room for no more.
        const MAX_CPUS: u16 = 1024;
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last): (u16, u16) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
            (first <= last && last < MAX_CPUS).then(|| usize::from(first)..=usize::from(last))
        };
        let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
        let ranges = ranges.ok_or("expected CPU numbers such as 0,2-5")?;
        Ok(Self(ranges.into_iter().flatten().collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_ignore_case_and_refuse_nonsense() {
        assert_eq!("DontCache".parse(), Ok(Mode::Dontcache));
        assert_eq!("Zipf:1.2".parse(), Ok(Pattern::Zipf { exponent: 1.2 }));
        assert_eq!("5:2".parse(), Ok(Data::Compressible { ratio: 2.5 }));
        assert_eq!("0,2-4".parse(), Ok(CpuList(vec![0, 2, 3, 4])));
        assert!("zipf:nan".parse::<Pattern>().is_err());
        assert!("1:0".parse::<Data>().is_err());
        assert!("0".parse::<Flush>().is_err());
        assert!("3-1".parse::<CpuList>().is_err());
    }
}
