//! Makes test data. Each sector follows from its position and a key, so it can be made again to
//! be checked, and no two are alike.

use crate::plan::Data;
use crate::runner::block::splitmix64;

pub const SECTOR_BYTES: usize = 512;
/// Compressible data is random at the start of each unit of this size, and zero after.
const UNIT_BYTES: u16 = 4096;
const WORDS: usize = SECTOR_BYTES / 8;

/// Some signatures are short enough for random data to hit: boot sectors, DOS, Atari, Sun and Mac
/// partition tables, and the superblocks of ext, minix and HFS. Their places stay zero.
const SIGNATURE_SITES: [std::ops::Range<u64>; 3] = [0..64, 336..514, 1024..1088];
pub const SIGNATURES_END: u64 = SIGNATURE_SITES[2].end;

/// The columns are aligned, so that no vector is loaded from two cache lines.
#[repr(align(64))]
struct Columns([u64; WORDS]);

static COLUMNS: Columns = {
    let (mut columns, mut index) = ([0; WORDS], 0);
    while index < WORDS {
        columns[index] = splitmix64(index as u64);
        index += 1;
    }
    Columns(columns)
};

/// How much of each 4 KiB is random.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Density(pub u16);

impl Density {
    pub const FULL: Self = Self(UNIT_BYTES);
}

impl From<Data> for Density {
    fn from(data: Data) -> Self {
        match data {
            Data::Random => Self::FULL,
            Data::Zeros => Self(0),
            Data::Compressible { ratio } => Self((f64::from(UNIT_BYTES) / ratio).round() as u16),
        }
    }
}

/// Fills `buffer` with the data for the bytes of a target from `position` on.
#[inline]
pub fn fill(buffer: &mut [u8], position: u64, key: u64, density: Density) {
    fill_as::<false>(buffer, position, key, density);
}

/// Fills more slowly, with data that is to be checked. What earlier releases stamped must still
/// pass, so these bytes never change.
#[inline]
pub fn fill_for_stamps(buffer: &mut [u8], position: u64, key: u64, density: Density) {
    fill_as::<true>(buffer, position, key, density);
}

#[inline]
fn fill_as<const STAMPED: bool>(buffer: &mut [u8], position: u64, key: u64, density: Density) {
    let best = fillers::<STAMPED>().next().unwrap_or(fill_portably::<STAMPED>);
    // SAFETY: the processor has the instructions of every filler that is listed.
    unsafe { best(buffer, position, key, density) };
    if position < SIGNATURES_END {
        for site in SIGNATURE_SITES {
            let within = |offset: u64| (offset.saturating_sub(position) as usize).min(buffer.len());
            let site = within(site.start)..within(site.end);
            buffer[site].fill(0);
        }
    }
}

type FillFn = unsafe fn(&mut [u8], u64, u64, Density);

/// Returns the fillers that this processor can run, best first. Every aarch64 has NEON, so there
/// the portable one is made of it.
#[inline]
fn fillers<const STAMPED: bool>() -> impl Iterator<Item = FillFn> {
    #[cfg(target_arch = "x86_64")]
    let wider = {
        #[target_feature(enable = "avx512f")]
        fn with_avx512<const STAMPED: bool>(
            buffer: &mut [u8],
            position: u64,
            key: u64,
            density: Density,
        ) {
            fill_portably::<STAMPED>(buffer, position, key, density);
        }
        #[target_feature(enable = "avx2")]
        fn with_avx2<const STAMPED: bool>(
            buffer: &mut [u8],
            position: u64,
            key: u64,
            density: Density,
        ) {
            fill_portably::<STAMPED>(buffer, position, key, density);
        }
        [
            is_x86_feature_detected!("avx512f").then_some(with_avx512::<STAMPED> as FillFn),
            is_x86_feature_detected!("avx2").then_some(with_avx2::<STAMPED> as FillFn),
        ]
    };
    #[cfg(not(target_arch = "x86_64"))]
    let wider = [None];
    wider.into_iter().flatten().chain([fill_portably::<STAMPED> as FillFn])
}

/// This is plain enough for the compiler to turn into whichever vector instructions its caller
/// allows.
#[inline(always)]
fn fill_portably<const STAMPED: bool>(
    buffer: &mut [u8],
    mut position: u64,
    key: u64,
    density: Density,
) {
    let (sectors, tail) = buffer.as_chunks_mut();
    for sector in sectors {
        fill_sector::<STAMPED>(sector, position, key, density);
        position += SECTOR_BYTES as u64;
    }
    if !tail.is_empty() {
        let mut sector = [0; SECTOR_BYTES];
        fill_sector::<STAMPED>(&mut sector, position, key, density);
        tail.copy_from_slice(&sector[..tail.len()]);
    }
}

#[inline(always)]
fn fill_sector<const STAMPED: bool>(
    sector: &mut [u8; SECTOR_BYTES],
    position: u64,
    key: u64,
    density: Density,
) {
    let into_unit = (position % u64::from(UNIT_BYTES)) as usize;
    let random_bytes = match density {
        Density::FULL => SECTOR_BYTES,
        Density(random_bytes) => usize::from(random_bytes).saturating_sub(into_unit),
    };
    if random_bytes > 0 {
        let scramble = splitmix64(key.wrapping_add(position));
        let addend = scramble.rotate_left(29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        for (word, column) in sector.as_chunks_mut().0.iter_mut().zip(&COLUMNS.0) {
            // No compressor finds a match between two sectors of seeds. The product makes them
            // wholly unrelated, and the sum evens out its bias.
            let seed = column ^ scramble;
            let product = (seed & 0xffff_ffff) * (seed >> 32);
            *word =
                if STAMPED { product.wrapping_add(column ^ addend) } else { seed }.to_le_bytes();
        }
    }
    if random_bytes < SECTOR_BYTES {
        sector[random_bytes..].fill(0);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn made(length: usize, position: u64, key: u64, data: Data) -> Vec<u8> {
        let mut buffer = vec![0xff; length];
        fill(&mut buffer, position, key, data.into());
        buffer
    }

    #[test]
    fn vector_and_portable_code_give_the_same_bytes() {
        for (filler, density) in
            fillers::<true>().flat_map(|one| [(one, Density::FULL), (one, Density(700))])
        {
            let (mut portable, mut own) = (vec![0; 10_000], vec![1; 10_000]);
            fill_portably::<true>(&mut portable, 8192, 5, density);
            // SAFETY: the processor has its instructions.
            unsafe { filler(&mut own, 8192, 5, density) };
            assert_eq!(own, portable);
        }
    }

    #[test]
    fn random_data_repeats_no_word_and_favours_no_byte() {
        let data = [
            made(1 << 19, 4096, splitmix64(1), Data::Random),
            made(1 << 19, 4096, splitmix64(2), Data::Random),
        ]
        .concat();
        let words = data.as_chunks::<8>().0;
        assert_eq!(words.iter().collect::<HashSet<_>>().len(), words.len());
        let mut counts = [0f64; 256];
        data.iter().for_each(|&byte| counts[usize::from(byte)] += 1.0);
        let chi_squared: f64 = counts.iter().map(|count| (count - 4096.0).powi(2) / 4096.0).sum();
        assert!(chi_squared < 400.0, "{chi_squared} on 255 degrees of freedom");
    }

    #[test]
    fn a_ratio_leaves_its_share_of_each_unit_zero() {
        let data = made(8192, 4096, 1, Data::Compressible { ratio: 4.0 });
        for unit in data.chunks(4096) {
            assert!(unit[..1024].chunks(8).all(|word| word != [0; 8]));
            assert!(unit[1024..].iter().all(|&byte| byte == 0));
        }
    }

    #[test]
    fn signature_sites_stay_zero_whatever_the_block_size() {
        let data: Vec<_> =
            (0..20).flat_map(|block| made(100, block * 100, 3, Data::Random)).collect();
        assert_eq!((&data[510..512], &data[1080..1082]), (&[0, 0][..], &[0, 0][..]));
        assert_ne!(data[600..608], [0; 8]);
    }
}
