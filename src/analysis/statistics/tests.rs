//! The expected values are SciPy's: `t.interval`, `t.ppf` and `ttest_rel`, and NumPy's `polyfit`.

use super::*;

const FIRST: [f64; 10] = [101.2, 98.7, 103.9, 99.4, 100.8, 97.1, 102.3, 100.0, 104.6, 96.5];
const SECOND: [f64; 10] = [110.9, 107.2, 115.1, 108.8, 112.6, 105.0, 113.9, 109.1, 116.4, 104.7];

#[track_caller]
fn assert_close((a, b): (f64, f64), (expected_a, expected_b): (f64, f64)) {
    assert!((a / expected_a - 1.0).abs() < 1e-7 && (b / expected_b - 1.0).abs() < 1e-7, "{a}, {b}");
}

#[test]
fn intervals_agree_with_scipy() {
    assert_close(estimate(FIRST).interval().unwrap(), (98.536_058_175, 102.363_941_825));
    assert_close(
        estimate([FIRST[0], FIRST[1]]).interval().unwrap(),
        (84.067_244_080, 115.832_755_920),
    );
    assert_eq!(estimate([5.0]), Estimate { mean: 5.0, low: None, high: None });

    let paired = Mean::of(SECOND.iter().zip(FIRST).map(|(second, first)| (second / first).ln()));
    assert_close(paired.ratio(0.05 / 12.0).interval().unwrap(), (1.082_666_75, 1.114_406_61));
}

#[test]
fn far_quantiles_agree_with_scipy() {
    let quantile =
        |risk, freedom| Mean { value: 0.0, standard_error: 1.0, freedom }.margin(risk).unwrap();
    assert_close(
        (quantile(0.05 / 36.0, 2.0), quantile(0.05 / 1000.0, 9.0)),
        (26.804_856_789, 7.215_269_254),
    );
    assert_close((quantile(0.05, 500.0), quantile(0.001, 3.7)), (1.964_719_837, 9.474_240_137));
}

#[test]
fn a_weighted_line_agrees_with_numpy() {
    let points = [(1.0, 3.1, 1.0), (2.0, 4.9, 2.0), (4.0, 9.4, 0.5), (8.0, 16.2, 0.25)];
    assert_close(fit_line(&points).unwrap(), (1.154_385_96, 1.924_561_4));
}

#[test]
fn with_any_great_freedom_the_margin_is_the_normal_one() {
    for power in 12..120 {
        let mean = Mean { value: 0.0, standard_error: 1.0, freedom: 2f64.powi(power) };
        assert!((mean.margin(0.05).unwrap() - 1.96).abs() < 0.001, "{mean:?}");
        assert!((mean.margin(0.001).unwrap() - 3.2905).abs() < 0.005, "{mean:?}");
    }
}
