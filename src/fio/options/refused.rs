//! The options that would change the workload in ways that iotoll does not offer. Where a name has
//! a value, that value does nothing and is accepted. A `|` separates two such values.

pub const GROUPS: &[(&str, &str)] = &[
    (
        "exec_prerun exec_postrun program arguments grace_time std_redirect trigger trigger-file
         trigger-timeout trigger-remote",
        "iotoll runs no commands for a job",
    ),
    ("server client daemonize remote-config", "fio's client and server are not offered"),
    (
        "cpuclock-test crctest cmdhelp enghelp showcmd inflate-log profile",
        "it is a tool of fio's own",
    ),
    (
        "replay_scale=1 replay_align replay_skip merge_blktrace_file merge_blktrace_scalars
         merge_blktrace_iters merge-blktrace-only",
        "a trace is replayed whole, and as it is",
    ),
    (
        "zonemode=none|0 zonesize=0 zonecapacity=0 zonerange=0 zoneskip=0 read_beyond_wp=0
         max_open_zones=0 job_max_open_zones=0 ignore_zone_limits=0 zone_reset_threshold
         zone_reset_frequency recover_zbd_write_error=0",
        "a region is not cut into zones",
    ),
    (
        "bs_is_seq_rand=0 bs_unaligned=0 sprandom=0
         spr_op spr_num_regions num_range=1 rwmixcycle",
        "that order or size of requests is not offered",
    ),
    (
        "unlink_each_loop=0 lockfile=none|0",
        "a job's files are named, sized and opened once, before it starts",
    ),
    (
        "trim_percentage=0 trim_verify_zero trim_backlog=0 trim_backlog_batch=0
         verify_pattern_interval=0",
        "verification never trims, and a pattern starts over with each block",
    ),
    (
        "dedupe_mode=repeat dedupe_working_set_percentage dedupe_global=0",
        "a duplicate always repeats the write before it",
    ),
    (
        "rate_ignore_thinktime=0 thinktime_spin=0 thinktime_iotime=0
         thinktime_blocks_type=complete thinkcycles=0 flow=0 flow_id=0 flow_sleep=0 flow_watermark",
        "jobs are paced only by a rate and by thinktime",
    ),
    ("wait_for exit_what=group", "jobs wait for each other only at a stonewall"),
    (
        "priohint=0 cgroup cgroup_nodelete=0 cgroup_weight uid gid lockmem=0
         hugepage-size=2m numa_cpu_nodes numa_mem_policy ioscheduler gpu_dev_id cuda_io",
        "iotoll leaves that as it is; set it from outside, as with numactl or systemd-run",
    ),
    ("io_submit_mode=inline verify_async=0 gtod_cpu", "each job submits, times and checks for itself"),
    ("verify_state_load=0 experimental_verify=0", "a check covers the job's whole region"),
    ("ramp_size=0", "only ramp_time gives a ramp"),
    ("end_syncfs=0 create_fsync=1", "a file is flushed once it is laid out, and always by itself"),
    (
        "nonvectored=1 libaio_vectored=0 cmd_type=nvme thp=0",
        "an engine has only its usual way to make a request",
    ),
    (
        "write_hist_log bandwidth-log log_prio=0 log_issue_time=0 log_store_compressed=0
         log_alternate_epoch_clock_id=0 job_start_clock_id=0 block_error_percentiles=0",
        "only fio's usual logs and figures are written",
    ),
    (
        "write_barrier=0 sync_file_range atomic=0 write_hint=none|0 nowait=0 hipri_percentage=100
         readfua=0 writefua=0 cmdprio_hint cmdprio_bssplit
         dataplacement=none|0 dp_scheme fdp=0 plid_select plids stream_id=0 sg_write_mode=write
         write_mode=write verify_mode=read md_per_io_size=0 pi_act pi_chk apptag apptag_mask deac=0",
        "requests carry no such flag, hint or metadata",
    ),
    (
        "cpuload cpuchunks cpumode exit_on_io_done hostname port protocol nodelay listen pingpong
         interface ttl window_size mss stat_type donorname inplace volume brick single-instance
         skip_bad uri bindname verb clustername pool clientname conf busy_poll touch_objects rbdname
         rbd_encryption_format rbd_encryption_passphrase nfs_url namenode hostname_port hdfsdirectory
         hdfs_use_direct single_instance chunk_size chunck_size initiator cont object_class svcl
         https http_host http_user http_pass http_s3_key http_s3_keyid http_s3_security_token
         http_swift_auth_token http_s3_region http_s3_sse_customer_key http_s3_sse_customer_algorithm
         http_s3_storage_class http_mode http_verbose http_object_mode xnvme_be xnvme_mem xnvme_async
         xnvme_sync xnvme_admin xnvme_dev_nsid xnvme_dev_subnqn xnvme_iovec libblkio_driver
         libblkio_path libblkio_pre_connect_props libblkio_pre_start_props libblkio_num_entries
         libblkio_queue_size libblkio_vectored libblkio_write_zeroes_on_trim libblkio_wait_mode
         libblkio_force_enable_completion_eventfd",
        "it belongs to an engine that iotoll lacks",
    ),
];
