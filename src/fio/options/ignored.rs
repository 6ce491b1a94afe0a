//! The options that change neither a job's requests, nor its figures, nor its exit status.

/// These options get a warning, because whoever typed one meant something else.
pub const LIKELY_SLIPS: &str = "threads block numruns dir";

pub const GROUPS: &[(&str, &str)] = &[
    (
        LIKELY_SLIPS,
        "it belongs to fio's tiobench profile, and does nothing in fio either; a job has numjobs, bs, loops and directory",
    ),
    (
        "log_entries log_hist_msec log_hist_coarseness log_compression log_compression_cpus",
        "logs are written as the job runs, and are never held in memory",
    ),
    (
        "disable_lat disable_clat disable_bw_measurement clocksource",
        "latency takes one reading of the clock for each request, and is always measured",
    ),
    ("eta eta-newline eta-interval", "a terminal gets a progress bar instead"),
    (
        "debug alloc-size max-jobs aux-path unique_filename filetype softrandommap error_dump
         verify_async_cpus verifysort verifysort_nr",
        "it concerns fio's own workings",
    ),
    ("create_serialize", "files are laid out one by one, before the timing"),
    ("allow_mounted_write", "a job that would write to a device in use is refused"),
    (
        "verify_interval verify_offset verify_header_seed verify_write_sequence",
        "every sector is checked, and none has fio's header",
    ),
    ("verify_dump verify_state_save", "a check leaves no file behind"),
];
