//! Every format, for a record of several hosts.

use std::collections::HashMap;

use crate::job::Job;
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::run::{iotoll, run_on};
use crate::support::tool;

#[test]
#[ignore = "needs root, for namespaces"]
fn every_report_names_the_hosts() {
    let (dir, out) = (Dir::temporary(), Dir::temporary());
    let [three, alone] = ["three.json", "alone.json"].map(|name| out.join(name));
    let command = |path: &str| run_on(dir.path(), "--size 1m --bs 4k,64k --long --json").arg(path);
    let live = Job::on("ash.example.org ash.example.org birch").of(command(&three)).exits(0);
    live.prints("3 ranks on 2 hosts").prints("% of the others").prints("mpirun -n 3 iotoll run");
    assert_eq!(live.stdout.matches("iotoll run on").count(), 1);
    assert!(!live.stdout.contains('\u{1b}'), "colours reached a pipe");
    assert!(!std::fs::read_to_string(&three).unwrap().contains("example.org"));
    let schema = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/record.schema.json");
    tool("/usr/bin/python3", &["-m", "jsonschema", "-i", &three, schema]);

    let report = |options: &str| iotoll("report").arg(&three).words(options).exits(0);
    report("--brief").prints("4k ash 2").prints("birch 1");
    report("--markdown -").prints("| birch | 1 |");
    report("--html -").prints("<td>birch</td>");

    let (record, csv) = (report("--json -").json(), report("--csv -").stdout);
    let rows: Vec<HashMap<String, String>> =
        csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect();
    let hosts: Vec<_> = rows.iter().map(|row| (&*row["host"], &*row["ranks"])).collect();
    assert_eq!(hosts, [("", "3"), ("ash", "2"), ("birch", "1")].repeat(2));
    let birch = record.number("cases.1.summary.hosts.1.iops.mean");
    assert_eq!(rows[5]["iops"].parse(), Ok(birch));

    let brief = run_on(dir.path(), "--size 1m --brief");
    Job::on("ash ash").of(brief).exits(0).prints("ash 2").prints("% of the others");

    command(&alone).exits(0);
    iotoll("diff").arg(&alone).arg(&three).exits(0).prints("ranks 1 → 3").prints("hosts 1 → 2");
}
