//! What a record tells of the programs that ran meanwhile.

use std::os::unix::fs::symlink;
use std::process::{Child, Command};
use std::time::Duration;

use serde_json::Value;

use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::fuse::FuseDevice;
use crate::support::json::Fields;
use crate::support::run::{iotoll, run_on};

/// A program that wakes every 20 ms, whatever else goes on.
struct Bystander(Child);

impl Drop for Bystander {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_bystander_is_counted_without_its_name_or_id_and_a_server_is_named() {
    let dir = Dir::temporary();
    symlink("/bin/bash", dir.join("secret-plan")).unwrap();
    let script = "exec 3<> <(:); while :; do read -t 0.02 -u 3; done";
    let bystander =
        Bystander(Command::new(dir.join("secret-plan")).args(["-c", script]).spawn().unwrap());
    let disk = FuseDevice::sized(MIB).burn(Duration::from_micros(500)).mount();
    let path = dir.join("record.json");
    run_on(disk.file(), "--bs 4k --json").arg(&path).exits(0);

    let text = std::fs::read_to_string(&path).unwrap();
    let record: Value = serde_json::from_str(&text).unwrap();
    // Chance can leave the toll out on its account, and then the answer is about it.
    let left_out = record.at("cases.0").left_out("cpu");
    let conclusions = format!("{} {left_out:?}", record["findings"]);
    assert!(!text.contains("secret-plan") || conclusions.contains("secret-plan"));
    assert!(!text.contains(&format!("\"{}\":", bystander.0.id())) || bystander.0.id() < 1000);
    let parts = record.list("cases.0.summary.cpu.parts");
    let server = parts.iter().find(|part| part["kind"] == "process");
    assert!(
        server.map_or(left_out.is_some(), |part| !part.text("name").starts_with("other #")),
        "{parts:?}"
    );
    assert_eq!(iotoll("report").arg(&path).record()["cases"], record["cases"]);
}

#[test]
fn no_output_takes_a_label_from_a_variable() {
    let command = iotoll("compare --runs 1 --no-sync").arg("TOKEN=$(echo SECRET) true");
    let record = command.record();
    assert_eq!(record.text("cases.0.label"), "true");
    assert!(!record.to_string().contains("SECRET"));
}
