//! The logs of bandwidth, IOPS and latency, under fio and under iotoll.

use crate::support::files::names_in;
use crate::work_dir::{BOTH, Program, WorkDir};

fn rows(work: &WorkDir, name: &str) -> Vec<Vec<u64>> {
    work.read(name)
        .lines()
        .map(|line| line.split(", ").map(|field| field.parse().unwrap()).collect())
        .collect()
}

#[test]
#[ignore = "needs fio"]
fn the_files_have_fios_names_and_a_line_for_each_request() {
    for options in ["log_offset=1", "per_job_logs=0"] {
        let [fio, ours] = BOTH.map(|program| {
            let work = WorkDir::new();
            let job = format!("[global] size=64k write_bw_log write_iops_log=i write_lat_log=l {options} [a] [b] stonewall rw=write bs=8k");
            work.run(program, &job, &[]);
            let logs = names_in(work.dir.path()).into_iter().filter(|name| name.ends_with(".log"));
            let without_figures = |name: &str| Vec::from_iter(rows(&work, name).iter().map(|row| row[2..row.len().min(5)].to_vec()));
            Vec::from_iter(logs.map(|name| (without_figures(&name), name)))
        });
        assert_eq!(fio, ours, "{options}");
    }
}

#[test]
fn windows_have_their_length_and_add_up_to_the_job() {
    let work = WorkDir::new();
    let job = "[a] ioengine=null size=1g rw=rw rate_iops=500 runtime=1 log_avg_msec=200 write_bw_log write_iops_log write_lat_log";
    let output = work.run(Program::Iotoll, job, &[]);
    let [bandwidth, iops, latency] =
        ["bw", "iops", "lat"].map(|kind| rows(&work, &format!("a_{kind}.1.log")));
    let reads = Vec::from_iter(iops.iter().filter(|row| row[2] == 0));
    assert_eq!(Vec::from_iter(reads.iter().map(|row| row[0]).take(5)), [200, 400, 600, 800, 1000]);
    let logged = reads.iter().map(|row| row[1] / 5).sum::<u64>();
    assert!(
        logged.abs_diff(output["jobs"][0]["read"]["total_ios"].as_u64().unwrap()) <= 2,
        "{reads:?}"
    );
    assert!(
        bandwidth.iter().zip(&iops).all(|(kib, ios)| kib[1] == 4 * ios[1]) && latency.len() >= 8
    );
}

#[test]
fn a_window_can_give_both_its_mean_and_its_maximum() {
    let work = WorkDir::new();
    let job = "[a] size=1m log_avg_msec=60000 log_window_value=both write_lat_log";
    let latency = &work.run(Program::Iotoll, job, &[])["jobs"][0]["read"]["lat_ns"];
    let [mean, most] = ["mean", "max"].map(|field| latency[field].as_f64().unwrap() as u64);
    assert_eq!(rows(&work, "a_lat.1.log")[0][1..], [mean, most, 0, 0, 0]);
}

#[test]
fn a_long_log_takes_no_more_memory_than_a_short_one() {
    let peak_kib = |ios: u64| {
        let (work, job) = (
            WorkDir::new(),
            format!("--name=a --ioengine=null --size=1t --number_ios={ios} --write_iops_log"),
        );
        let mut running = work.iotoll(&job).spawn();
        let (status, mut peak_kib) = (format!("/proc/{}/status", running.pid()), 0);
        let high_water = |text: String| {
            text.lines().find_map(|line| {
                line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok()
            })
        };
        while let Some(kib) = std::fs::read_to_string(&status).ok().and_then(high_water) {
            peak_kib = kib;
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        assert!(running.finish().status.success());
        assert_eq!(work.read("a_iops.1.log").lines().count() as u64, ios);
        peak_kib
    };
    let (short, long) = (peak_kib(50_000), peak_kib(500_000));
    assert!(long < short + 4096, "{short} KiB, and then {long}");
}
