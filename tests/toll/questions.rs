//! Projections and `--precision`, which both need a figure for the toll.

use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::run::iotoll;

#[test]
fn a_saved_record_answers_new_questions() {
    let dir = Dir::temporary();
    let path = dir.join("r.json");
    iotoll("run --engine null --bs 4k,64k,1m --long --json")
        .arg(&path)
        .quick()
        .exits(0)
        .prints("per KiB");
    let report = |options| iotoll("report").arg(&path).words(options);
    report("--require iops<1").exits(4);
    report("--project 70MiB/s").exits(0).prints("extrapolation").prints("against 4k");

    let record = report("--project 1GiB/s,1000iops").record();
    let cpu = record.at("cases.1.summary.cpu");
    assert_eq!(record.at("projections.1.cores"), cpu.at("seconds_per_gib"));
    assert!(
        (record.number("projections.4.cores.mean") * 1e6 / cpu.number("ns_per_io.mean") - 1.0)
            .abs()
            < 1e-9
    );
}

#[test]
fn precision_adds_rounds_until_it_is_reached_or_the_budget_ends() {
    let command =
        |options| iotoll("run --engine null --time 20ms --trials 3 --warmup 0").words(options);
    // A round takes under a tenth of the budget.
    let record = command("--precision 0.001% --budget 3s").record();
    assert!(record.count("cases.0.summary.trials") > 3 && record.has_finding("imprecise"));

    let record = command("--precision 50% --budget 60s").record();
    let iops = record.at("cases.0.summary.iops");
    assert!(
        iops.number("high") <= 1.5 * iops.number("mean") && !record.has_finding("imprecise"),
        "{iops}"
    );
}
