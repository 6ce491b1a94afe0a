//! The distributions by which some blocks are drawn more often than others.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::zipf::ZipfTable;
use crate::plan::Band;

#[derive(Clone, Debug)]
pub enum Popularity {
    Zipf(Arc<ZipfTable>),
    /// An even draw from 0 to 1 is raised to this power.
    Pareto(f64),
    /// The number is the share of the ranks to blur over. The bell's deviation is a twelfth of the
    /// ranks.
    Normal(f64),
    Banded(Arc<[Band]>),
}

impl Popularity {
    /// The first `share` of the ranks is drawn all but `share` of the time.
    pub fn pareto(share: f64) -> Self {
        Self::Pareto(share.ln() / (-share).ln_1p())
    }

    /// Returns a number below `count`.
    #[inline(never)]
    pub fn draw(&self, random: &mut Xoshiro256PlusPlus, count: u64) -> u64 {
        let rank = match self {
            Self::Zipf(table) => return table.draw(random),
            Self::Pareto(power) => random.random::<f64>().powf(*power) * count as f64,
            Self::Normal(blur_share) => {
                let bell = random.sample::<f64, _>(StandardNormal) / 12.0;
                let blur = (random.random::<f64>() - 0.5) * blur_share.min(0.5);
                (0.5 + bell + blur).rem_euclid(1.0) * count as f64
            }
            Self::Banded(bands) => place_among(bands, random.random()) * count as f64,
        };
        (rank as u64).min(count - 1)
    }
}

/// Turns an even draw into a place in the region, both from 0 to 1.
fn place_among(bands: &[Band], mut draw: f64) -> f64 {
    let mut start = 0.0;
    for Band { ios, region } in bands {
        if draw < ios.0 {
            return start + region.0 * draw / ios.0;
        }
        (draw, start) = (draw - ios.0, start + region.0);
    }
    start
}
