//! fio's output formats, as the programs that read them expect.

use std::fs;
use std::time::Duration;

use serde_json::Value;

use crate::support::block::LoopDevice;
use crate::support::fuse::{FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::{MIB, tool};
use crate::work_dir::{BOTH, Program, WorkDir, counts};

const FIO_PLOT: &str = "fio-plot==1.1.21";

/// The paths of all the values in a document, each with its type.
fn paths(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Object(_) if path.ends_with(".bins") => vec![path.to_owned()],
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, inner)| paths(inner, &format!("{path}.{key}"))).collect()
        }
        Value::Array(items) => items.iter().take(1).flat_map(|item| paths(item, path)).collect(),
        Value::String(_) => vec![format!("{path}: text")],
        _ => vec![format!("{path}: {}", if value.is_f64() { "fraction" } else { "integer" })],
    }
}

#[test]
#[ignore = "needs root and fio"]
fn the_json_has_fios_fields_with_fios_types() {
    let [fio, ours] = BOTH.map(|program| {
        let device = LoopDevice::filled(MIB);
        let job = format!(
            "[global] direct=1 [a] filename={} rw=randrw continue_on_error=all fdatasync=8 percentile_list=50:99.9",
            device.path()
        );
        paths(&WorkDir::new().run(program, &job, &[device.path()]), "")
    });
    let unmeasured = ["eta", "trim."];
    let is_excused =
        |path: &String| unmeasured.iter().any(|name| path.starts_with(&format!(".jobs.{name}")));
    let missing: Vec<_> =
        fio.iter().filter(|path| !ours.contains(path) && !is_excused(path)).collect();
    assert!(missing.is_empty(), "{missing:#?}");
    for path in [".disk_util.read_ticks: integer", ".cpu_idleness.system: fraction"] {
        assert!(ours.contains(&path.to_owned()), "{path}");
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn the_etcd_check_reports_the_latency_of_flushes() {
    let slow = Duration::from_millis(3);
    let time = move |request: &crate::support::fuse::Request| {
        slow * u32::from(request.op == Op::Fdatasync)
    };
    let device = FuseDevice::sized(MIB).scratch_files().service_time(time).mount();
    let check = "--rw=write --ioengine=sync --fdatasync=1 --size=100k --bs=2300 --name=mytest";
    let command = WorkDir::new();
    let output = command.iotoll(check).arg("--directory").arg(device.directory());
    let output = output.words("--output-format=json").exits(0).json();
    let flushes = output.at("jobs.0.sync.lat_ns");
    assert_eq!((flushes.count("N"), device.requests(Op::Write).len()), (43, 44));
    assert!(flushes["percentile"]["99.000000"].as_u64() >= Some(2_900_000), "{flushes}");
    command.iotoll(check).exits(0).prints("flush");
}

#[test]
fn the_figures_agree_with_each_other_and_with_the_record() {
    let work = WorkDir::new();
    let job = "--name=a --size=1m --rw=randrw --numjobs=2 --group_reporting --time_based --runtime=1200ms \
               --rate_iops=500 --output-format=terse,json+ --output=out";
    let record = work.iotoll(job).record();
    let text = fs::read_to_string(work.dir.join("out")).unwrap();
    let (terse, json) = text.split_once('\n').unwrap();
    let (fields, json): (Vec<_>, Value) = (terse.split(';').collect(), json.parse().unwrap());
    for (direction, first_field) in [("read", 7), ("write", 48)] {
        let (own, summary) =
            (json.at("jobs.0").at(direction), record.at("cases.0.summary").at(direction));
        assert_eq!(own.count("io_bytes"), summary.count("bytes"));
        assert_eq!(own.number("lat_ns.mean").round(), summary.number("latency_ns.mean").round());
        let bins = own.at("clat_ns.bins").as_object().unwrap().values().filter_map(Value::as_u64);
        assert_eq!(bins.sum::<u64>(), own.count("total_ios"));
        let kib_each_second = own.number("io_kbytes") / own.number("runtime") * 1e3;
        assert!((own.number("bw") / kib_each_second - 1.0).abs() < 0.01, "{own}");
        assert!((own.number("bw_mean") / own.number("iops_mean") - 4.0).abs() < 1e-6, "{own}");
        let expected =
            [own.count("bw"), own.number("iops") as u64].map(|figure| figure.to_string());
        assert_eq!(fields[first_field - 1..=first_field], expected);
    }
    let classes = ["ns", "us", "ms"].map(|unit| json.at(&format!("jobs.0.latency_{unit}")));
    let percents = classes.iter().flat_map(|class| class.as_object().unwrap().values());
    assert!((percents.filter_map(Value::as_f64).sum::<f64>() - 100.0).abs() < 1e-6);
    assert_eq!(json.at("iotoll.cases.0.cpu"), record.at("cases.0.summary.cpu"));
}

#[test]
#[ignore = "needs fio"]
fn the_terse_line_has_each_field_in_fios_place() {
    let work = WorkDir::new();
    for options in [
        "-V 2",
        "",
        "--terse-version=4 --description=d",
        "-V 5 --continue_on_error=all",
        "--rw=read",
    ] {
        let [fio, ours] = BOTH.map(|program| {
            let line = work.as_fio(
                program,
                &format!("--name=a --ioengine=null --size=1m --rw=rw --mini {options}"),
            );
            let form = |field: &str| field.replace(|c: char| c.is_ascii_digit(), "");
            line.trim().split(';').skip(2).map(form).collect::<Vec<_>>()
        });
        assert_eq!(fio, ours, "{options}");
    }
}

#[test]
#[ignore = "needs fio"]
fn the_last_format_counts_and_a_file_leaves_standard_output_empty() {
    let work = WorkDir::new();
    for options in [
        "--minimal --output-format=json",
        "-F json -m",
        "",
        "-o out",
        "--output-format=normal,json",
    ] {
        let [fio, ours] = BOTH.map(|program| {
            let text =
                work.as_fio(program, &format!("--name=a --ioengine=null --size=4k {options}"));
            ["3;fio", "\"jobs\"", "IOPS="]
                .map(|mark| text.contains(mark))
                .map(|has| (has, text.is_empty()))
        });
        assert_eq!(fio, ours, "{options}");
    }
}

#[test]
fn findings_go_to_standard_error_only_when_the_output_has_no_room() {
    let work = WorkDir::new();
    work.dir.sparse_file("holes", MIB);
    let read = |format| work.iotoll("--name=a --filename=holes").words(format).exits(0);
    assert_eq!(read("--minimal").complains("[unwritten]").stdout.lines().count(), 1);
    for format in ["--output-format=json", "--output-format=normal"] {
        assert_eq!(read(format).prints("unwritten").stderr, "");
    }
}

#[test]
fn the_results_so_far_come_at_each_interval_and_grow() {
    let work = WorkDir::new();
    // Two reports are due, each at least half an interval before the next thing that happens.
    let job = "--name=a --ioengine=null --size=1g --rate_iops=200 --runtime=2 --minimal --status-interval=800ms";
    work.iotoll(job).words("--output=out").exits(0);
    for text in [work.iotoll(job).exits(0).stdout, work.read("out")] {
        let kib: Vec<u64> =
            text.lines().map(|line| line.split(';').nth(5).unwrap().parse().unwrap()).collect();
        assert!((3..=4).contains(&kib.len()) && kib.is_sorted() && kib[0] > 0, "{kib:?}");
    }
}

#[test]
#[ignore = "needs root, FUSE and fio"]
fn submission_depths_and_switches_are_measured_as_fio_measures_them() {
    let [fio, ours] = BOTH.map(|program| {
        let device =
            FuseDevice::sized(MIB).latency(Duration::from_millis(4)).served_at_once(8).mount();
        let job = format!(
            "[a] filename={} direct=1 rw=randread ioengine=libaio iodepth=8 iodepth_batch_complete_max=1",
            device.file()
        );
        WorkDir::new().run(program, &job, &[]).at("jobs.0").clone()
    });
    for job in [&fio, &ours] {
        let [slat, clat, lat] =
            ["slat", "clat", "lat"].map(|part| job.number(&format!("read.{part}_ns.mean")));
        assert!(0.0 < slat && slat < clat && ((slat + clat) / lat - 1.0).abs() < 0.01, "{job}");
        assert!(
            job["iodepth_level"]["8"].as_f64() > Some(90.0) && job["iodepth_level"]["16"] == 0.0,
            "{job}"
        );
        assert!(job.count("read.slat_ns.N") == 256 && job.count("ctx") >= 16, "{job}");
    }
}

#[test]
#[ignore = "needs fio"]
fn a_job_without_stats_is_left_out_of_its_group() {
    let job = "[global] ioengine=null size=1m group_reporting
        [x] stats=0 number_ios=100 [a] number_ios=20 [y] stats=0 number_ios=7 [b] number_ios=5";
    let [fio, ours] = BOTH.map(|program| counts(&WorkDir::new().run(program, job, &[])));
    assert!(fio == ours && ours[0].contains("25/"), "{fio:?} {ours:?}");
}

#[test]
#[ignore = "needs root"]
fn the_text_and_the_json_have_what_later_releases_of_fio_added() {
    let (work, device) = (WorkDir::new(), LoopDevice::filled(MIB));
    let job = format!("--name={} --direct=1", device.path());
    assert!(work.as_fio(Program::Iotoll, &job).contains("ios=256/0, sectors=2048/0, merge="));
    let text = work.as_fio(Program::Iotoll, &format!("{job} --disk_util=0 --unit_base=1"));
    assert!(!text.contains("Disk stats") && text.contains("bit/s"), "{text}");

    let now_ms = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let before_ms = now_ms();
    let output = work.iotoll(&job).words("--startdelay=200ms --output-format=json").exits(0).json();
    assert!((before_ms + 200..=now_ms()).contains(&output.count("jobs.0.job_start")), "{output}");
}

#[test]
fn a_global_option_never_hides_a_jobs_own() {
    let job = "[global] ioengine=null size=1m blocksize=8k [a] [b] bs=16k timeout=9";
    let output = WorkDir::new().run(Program::Iotoll, job, &[]);
    assert_eq!(output["global options"], serde_json::json!({"ioengine": "null", "size": "1m"}));
    let expected = serde_json::json!({"bs": "16k", "iodepth": "1", "numjobs": "1", "rw": "read", "runtime": "9"});
    assert_eq!(output["jobs"][1]["job options"], expected);
}

#[test]
fn under_the_name_fio_it_stands_in_for_fio() {
    let work = WorkDir::new();
    assert!(work.as_fio(Program::Iotoll, "--version").starts_with("fio-3."));
    let job = "--name=a --ioengine=null --size=4k";
    assert!(work.as_fio(Program::Iotoll, job).starts_with("a: (g=0): rw=read"));
    assert!(!work.iotoll(job).exits(0).stdout.contains("IOPS="));
}

#[test]
#[ignore = "needs Python, and PyPI for fio-plot"]
fn fio_plot_draws_charts_of_the_json_and_of_the_logs() {
    let environment = format!("{}/{FIO_PLOT}", env!("CARGO_TARGET_TMPDIR"));
    let program = format!("{environment}/bin/fio-plot");
    if !fs::exists(&program).unwrap() {
        tool("python3", &["-m", "venv", &environment]);
        tool(&format!("{environment}/bin/pip"), &["install", "--quiet", "--no-compile", FIO_PLOT]);
    }
    let work = WorkDir::new();
    for depth in [1, 4] {
        let job = format!("--name=a --size=1m --rw=randread --ioengine=libaio --iodepth={depth}");
        work.iotoll(&format!("{job} --output-format=json --output={depth}.json")).exits(0);
    }
    let chart = work.dir.join("chart.png");
    let request =
        ["-T", "iotoll", "-l", "-r", "randread", "-d", "1", "4", "-n", "1", "--dpi", "50"];
    tool(&program, &[&["-i", work.dir.path(), "-o", &chart], &request[..]].concat());
    assert!(fs::read(&chart).unwrap().starts_with(b"\x89PNG"));

    let (work, start) = (WorkDir::new(), "randread-iodepth-1-numjobs-1");
    let logs = format!("--write_iops_log={start} --write_lat_log={start} --log_avg_msec=100");
    work.iotoll("--name=a --size=1m --rw=randread --time_based --runtime=1 --rate_iops=500")
        .words(&logs)
        .exits(0);
    let chart = work.dir.join("chart.png");
    let request = [
        "-T", "iotoll", "-g", "-t", "iops", "lat", "-r", "randread", "-d", "1", "-n", "1", "--dpi",
        "50",
    ];
    tool(&program, &[&["-i", work.dir.path(), "-o", &chart], &request[..]].concat());
    assert!(fs::read(&chart).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn the_report_folds_clones_and_advises_in_fios_terms() {
    let (work, job) = (WorkDir::new(), "--name=w --rw=write --size=1m --numjobs=5");
    let plan = work.iotoll(job).words("--dry-run").exits(0);
    assert_eq!(plan.prints("w × 5 on").prints("and 4 more").stdout.matches("seq write").count(), 1);
    let output = work.iotoll(job).words("--output-format=json").exits(0).json();
    let advice = output.at("iotoll.findings").to_string();
    assert!(advice.contains("end_fsync=1") && !advice.contains("--flush"), "{advice}");
}
