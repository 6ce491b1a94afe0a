//! The values of options that have a syntax of their own.

use std::num::NonZeroU32;
use std::time::Duration;

use itertools::Itertools;

use super::arithmetic::split_while;
use super::value::{Parsed, SECOND, Value, range};
use crate::plan::{
    BlockMix, BufferPattern, Bytes, CpuList, Criterion, EngineKind, Op, Pattern, Phase, Service,
    Share, SizeOrShare, Tolerance,
};

#[derive(Clone, Copy, Debug)]
pub struct Rw {
    pub op: Op,
    pub is_random: bool,
    pub trims_first: bool,
    /// The number after the colon is requests for each random offset, or else bytes to skip.
    pub step: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct IoEngine {
    pub kind: EngineKind,
    /// An engine that only makes calls on names has that call here.
    pub phase: Option<Phase>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Distribution {
    None,
    Skewed(Pattern),
    /// Each zone of the region comes after its share of the requests.
    Bands(Vec<(Share, SizeOrShare)>),
}

pub fn is_decimal_base(value: Value) -> Parsed<bool> {
    value.choice(&[("1024", false), ("1000", true)])
}

/// To fio, a size of zero is one that was not given.
pub fn nonzero(extent: SizeOrShare) -> Option<SizeOrShare> {
    let is_zero = matches!(extent, SizeOrShare::Bytes(Bytes(0)) | SizeOrShare::Share(Share(0.0)));
    if is_zero { None } else { Some(extent) }
}

pub fn rw(value: Value) -> Parsed<Rw> {
    let (kind, step) = value.cut(':');
    let kind = kind.text().to_lowercase();
    let unprefixed = kind.strip_prefix("rand");
    let (is_random, kind) = (unprefixed.is_some(), unprefixed.unwrap_or(&kind));
    let op = match kind {
        "read" => Op::Read,
        "write" | "trimwrite" => Op::Write,
        "rw" | "readwrite" => Op::Mixed,
        "trim" => Op::Trim,
        _ => return Err("expected read, write, rw, trim or trimwrite, or as in randread".into()),
    };
    let step = match step.map(|step| (step, step.text().strip_prefix('-'))) {
        None => 0,
        Some((step, _)) if is_random => step.count_in(0, u32::MAX)?.into(),
        Some((step, Some(typed))) => -(Value { typed, ..step }.size()?.0 as i64),
        Some((step, None)) => step.size()?.0 as i64,
    };
    Ok(Rw { op, is_random, trims_first: kind == "trimwrite", step })
}

pub fn engine(value: Value) -> Parsed<IoEngine> {
    let (kind, phase) = match value.text().to_lowercase().as_str() {
        "psync" | "sync" | "pvsync" | "pvsync2" => (EngineKind::Sync, None),
        "libaio" | "aio" | "aiolib" => (EngineKind::Aio, None),
        "posixaio" => (EngineKind::PosixAio, None),
        "io_uring" => (EngineKind::Uring, None),
        "io_uring_cmd" => (EngineKind::NvmeUring, None),
        "mmap" => (EngineKind::Mmap, None),
        "sg" => (EngineKind::Sg, None),
        "null" => (EngineKind::Null, None),
        "filecreate" => (EngineKind::Null, Some(Phase::Create)),
        "filestat" => (EngineKind::Null, Some(Phase::Stat)),
        "filedelete" => (EngineKind::Null, Some(Phase::Delete)),
        _ => return Err("iotoll lacks that engine; it has psync, libaio, io_uring and more".into()),
    };
    Ok(IoEngine { kind, phase })
}

pub fn nice(value: Value) -> Parsed<i32> {
    let nice = value.text().parse().ok().filter(|nice| (-20..=19).contains(nice));
    nice.ok_or("expected a number from -20 to 19".to_owned())
}

/// Parses the errors of reads, writes and verification, as in `EAGAIN,ENOSPC:122`.
pub fn error_numbers(value: Value) -> Parsed<[Vec<i32>; 3]> {
    const HIGHEST: i32 = 133;
    let number = |error: Value| {
        let is_named = |number: &i32| {
            syscalls::Errno::new(*number)
                .name()
                .is_some_and(|name| name.eq_ignore_ascii_case(error.text()))
        };
        let number =
            (1..=HIGHEST).find(is_named).or(error.text().parse().ok().map(i32::saturating_abs));
        number.ok_or("expected errors for reads, then for writes, as in EIO,ENOSPC:122".to_owned())
    };
    let mut lists = value.split(&[',']).map(|list| {
        list.split(&[':']).filter(|error| !error.text().is_empty()).map(number).collect()
    });
    let [reads, writes, checks] = [(); 3].map(|()| lists.next().unwrap_or(Ok(Vec::new())));
    Ok([reads?, writes?, checks?])
}

/// Whichever checksum is named, iotoll compares every byte.
pub fn verifies(value: Value) -> Parsed<bool> {
    const METHODS: &str = "md5 crc64 crc32 crc32c crc32c-intel crc16 crc7 sha1 sha256 sha512
        sha3-224 sha3-256 sha3-384 sha3-512 xxhash meta null pattern pattern_hdr";
    let methods = METHODS.split_whitespace().map(|method| (method, true));
    value.choice(&[("0", false), ("none", false)].into_iter().chain(methods).collect::<Vec<_>>())
}

/// Of the ways in which fio can allocate buffers, only the size of the pages shows in the I/O.
pub fn has_huge_pages(value: Value) -> Parsed<bool> {
    let anonymous = [("malloc", false), ("shm", false), ("mmap", false), ("shmhuge", true)];
    let is_mapped_huge = value.text().to_lowercase().starts_with("mmaphuge");
    if is_mapped_huge { Ok(true) } else { value.choice(&anonymous) }
}

pub fn block(value: Value) -> Parsed<Bytes> {
    Some(value.size()?).filter(|size| size.0 > 0).ok_or("a block needs a byte or more".to_owned())
}

pub const RANGE_SIGNS: [char; 2] = ['-', ':'];

/// fio reads only the start of a range.
pub fn first_block(value: Value) -> Parsed<Bytes> {
    let signs: &[char] = if value.text().contains('(') { &[] } else { &RANGE_SIGNS };
    let sizes = value.split(signs).map(block).collect::<Parsed<Vec<_>>>()?;
    Ok(sizes[0])
}

pub fn block_range(value: Value) -> Parsed<BlockMix> {
    let (least, most) = value.size_range()?;
    BlockMix::range(least, most).ok_or("expected a range such as 4k-64k".to_owned())
}

pub fn block_split(value: Value) -> Parsed<BlockMix> {
    let weights = split(value, block)?.into_iter().map(|(size, Share(share))| (size, share));
    BlockMix::weighted(weights).ok_or("expected sizes with shares, as in 4k/70:64k/30".to_owned())
}

const ROUNDING: f64 = 1e-9;

/// Parses a list such as `4k/50:1k/:32k/`, where the blanks share what is left of 100%.
fn split<T>(value: Value, key: impl Fn(Value) -> Parsed<T>) -> Parsed<Vec<(T, Share)>> {
    let mut entries = Vec::new();
    for entry in value.split(&[':']).filter(|entry| !entry.text().is_empty()) {
        let (first, share) = entry.cut('/');
        let share = share.filter(|share| !share.text().is_empty()).map(Value::percentage);
        entries.push((key(first)?, share.transpose()?));
    }
    let left = 1.0 - entries.iter().filter_map(|(_, share)| Some(share.as_ref()?.0)).sum::<f64>();
    let blanks = entries.iter().filter(|(_, share)| share.is_none()).count();
    if left < -ROUNDING {
        return Err("the percentages come to more than 100".to_owned());
    } else if left > ROUNDING && blanks == 0 && entries.len() > 1 {
        let why = "the percentages come to less than 100; leave one blank to take the rest";
        return Err(why.to_owned());
    }
    let of_blank = Share(left.max(0.0) / blanks.max(1) as f64);
    Ok(entries.into_iter().map(|(key, share)| (key, share.unwrap_or(of_blank))).collect())
}

pub fn distribution(value: Value) -> Parsed<Distribution> {
    const LIMITS: &str =
        "expected zipf:N (N up to 10), pareto:N (N below 1) or normal:N (N below 100)";
    let (kind, parameters) = value.cut(':');
    let text = parameters.map(Value::text).unwrap_or_default();
    match kind.text() {
        "random" if parameters.is_none() => Ok(Distribution::None),
        "normal" | "gauss" if text.is_empty() => {
            Ok(Distribution::Skewed(Pattern::Normal { blur: 0.0 }))
        }
        "zipf" | "pareto" | "normal" | "gauss" => {
            let pattern = format!("{}:{text}", kind.text().replace("gauss", "normal")).parse();
            pattern.map(Distribution::Skewed).map_err(|_| LIMITS.into())
        }
        "zoned" | "zoned_abs" if !text.contains(',') => {
            let zones = zones(parameters.unwrap_or(kind), kind.text() == "zoned_abs")?;
            if (zones.iter().map(|(ios, _)| ios.0).sum::<f64>() - 1.0).abs() >= ROUNDING {
                return Err("the shares of the requests must come to 100".to_owned());
            }
            Ok(Distribution::Bands(zones))
        }
        _ => Err("expected random, zipf, pareto, normal, or one zoned for all directions".into()),
    }
}

fn zones(list: Value, in_bytes: bool) -> Parsed<Vec<(Share, SizeOrShare)>> {
    if !in_bytes {
        let zones = split(list, |ios| ios.percentage())?.into_iter();
        return Ok(zones.map(|(ios, region)| (ios, SizeOrShare::Share(region))).collect());
    }
    let zone = |zone: Value| {
        let (ios, size) = zone.cut('/');
        let size = size.ok_or("expected a size after each share of the requests")?;
        Ok((ios.percentage()?, SizeOrShare::Bytes(size.size()?)))
    };
    list.split(&[':']).map(zone).collect()
}

/// Seeds are often wider than any size.
pub fn seed(value: Value) -> Parsed<u64> {
    let hex = value.text().strip_prefix("0x").and_then(|hex| u64::from_str_radix(hex, 16).ok());
    hex.or(value.text().parse().ok()).map_or_else(|| value.count(), Ok)
}

/// Returns the shortest delay and the longest.
pub fn delay(value: Value) -> Parsed<(Duration, Duration)> {
    let separators: &[char] = if value.text().starts_with('(') { &[] } else { &['-', ':', ','] };
    let ends = value.split(separators).map(|end| end.time(SECOND)).collect::<Parsed<Vec<_>>>()?;
    range(&ends).ok_or("expected a time, or a range such as 1s-5s".to_owned())
}

/// Parses a percentage of one of the few options where fio, too, reads a fraction.
pub fn percent(value: Value) -> Parsed<f64> {
    match value.text().trim_end_matches('%').trim_end().parse() {
        Ok(percent @ 0.0..=100.0) => Ok(percent),
        _ => Err("expected a percentage from 0 to 100".to_owned()),
    }
}

pub fn criterion(value: Value) -> Parsed<Criterion> {
    let (kind, limit) = value.cut(':');
    let (of_bytes, of_slope) = kind.choice(&[
        ("iops", (false, false)),
        ("iops_slope", (false, true)),
        ("bw", (true, false)),
        ("bw_slope", (true, true)),
    ])?;
    let limit = limit.ok_or("expected a limit too, as in iops_slope:0.1%")?;
    let tolerance = if limit.text().ends_with('%') {
        Tolerance::OfMean(Share(percent(limit)? / 100.0))
    } else {
        let fraction = limit.text().parse().ok().filter(|amount| (0.0..f64::MAX).contains(amount));
        Tolerance::Amount(fraction.map_or_else(|| limit.count().map(|count| count as f64), Ok)?)
    };
    Ok(Criterion { of_bytes, of_slope, tolerance })
}

pub fn service(value: Value) -> Parsed<(Service, NonZeroU32)> {
    let (kind, turn) = value.cut(':');
    let service = kind.choice(&[
        ("roundrobin", Service::RoundRobin),
        ("sequential", Service::Sequential),
        ("random", Service::Random),
    ])?;
    let turn_ios = turn.map_or(Ok(1), |turn| turn.count_in(1, u32::MAX))?;
    Ok((service, NonZeroU32::new(turn_ios).unwrap_or(NonZeroU32::MIN)))
}

/// Colons separate the paths, unless a backslash comes first.
pub fn paths(value: Value) -> Parsed<Vec<String>> {
    let text = value.text();
    if text == "-" {
        return Err("standard input and output cannot be measured; name a file".to_owned());
    } else if text.starts_with(['"', '\'', '“', '‘']) {
        return Err("fio would take the quotes as part of the name; leave them out".to_owned());
    } else if text.contains(':') && std::path::Path::new(text).exists() {
        return Err(r"a colon separates two names; write \: for one that is part of a name".into());
    }
    let marked = text.replace(r"\:", "\0");
    let names = marked.split(':').filter(|name| !name.is_empty());
    Ok(names.map(|name| name.replace('\0', ":")).collect())
}

pub fn one_path(value: Value) -> Parsed<String> {
    match &paths(value)?[..] {
        [only] => Ok(only.clone()),
        _ => Err("expected one file; give each trace a job of its own".to_owned()),
    }
}

pub fn percentiles(value: Value) -> Parsed<Vec<f64>> {
    const MOST: usize = 20;
    let one = |piece: Value| piece.text().parse().ok().filter(|p| 0.0 < *p && *p <= 100.0);
    let all: Option<Vec<f64>> = value.split(&[':']).map(one).collect();
    let mut all = all
        .filter(|all| all.len() <= MOST)
        .ok_or(format!("expected up to {MOST} percentages above 0, as in 50:99:99.9"))?;
    all.sort_by(f64::total_cmp);
    all.dedup();
    Ok(all)
}

pub fn cpu_list(value: Value) -> Parsed<Vec<usize>> {
    let CpuList(cpus) = value.text().parse()?;
    Ok(cpus.into_iter().sorted().dedup().collect())
}

pub fn cpu_mask(value: Value) -> Parsed<Vec<usize>> {
    let mask = seed(value)?;
    Ok((0..u64::BITS as usize).filter(|cpu| mask >> cpu & 1 == 1).collect())
}

/// Parses any run of `"text"`, `0xbeef` and decimal numbers, each in as few bytes as hold it. One
/// `%o` stands for the block's offset.
pub fn buffer_pattern(value: Value) -> Parsed<BufferPattern> {
    let expected = || r#"expected "text" in double quotes, 0xdeadbeef or a number"#.to_owned();
    let (mut bytes, mut offset_at, mut rest) = (Vec::new(), None, value.text());
    while !rest.is_empty() {
        if let Some(quoted) = rest.strip_prefix('"') {
            let (text, after) = quoted.split_once('"').ok_or_else(expected)?;
            bytes.extend(text.bytes());
            rest = after;
        } else if let (Some(after), None) = (rest.strip_prefix("%o"), offset_at) {
            (offset_at, rest) = (Some(bytes.len()), after);
            bytes.extend(0u64.to_le_bytes());
        } else if let Some(hex) = rest.strip_prefix("0x").or(rest.strip_prefix("0X")) {
            let end = split_while(hex, |c| c.is_ascii_hexdigit()).0.len();
            let starts_another = hex[end..].starts_with(['x', 'X']) && hex[..end].ends_with('0');
            let (digits, after) = hex.split_at(end - usize::from(starts_another));
            let pairs = digits.as_bytes().rchunks(2).rev().flat_map(str::from_utf8);
            bytes.extend(pairs.filter_map(|pair| u8::from_str_radix(pair, 16).ok()));
            rest = after;
        } else {
            let unsigned = rest.strip_prefix('-').unwrap_or(rest);
            let (_, after) = split_while(unsigned, |c| c.is_ascii_digit());
            let number: i32 = rest[..rest.len() - after.len()].parse().map_err(|_| expected())?;
            let length = (i32::BITS - number.leading_zeros()).div_ceil(8).max(1);
            bytes.extend(&number.to_le_bytes()[..length as usize]);
            rest = after;
        }
    }
    if bytes.is_empty() {
        Err(expected())
    } else {
        Ok(BufferPattern { bytes: bytes.into(), offset_at, has_headers: false })
    }
}
