//! Which activity a kernel stack belongs to. To teach iotoll a new function, add it to the table.

use crate::record::Profile;

#[derive(Debug)]
pub struct ActivityKind {
    /// Programs rely on this name, so it must not change.
    pub name: &'static str,
    /// The phrase follows an amount of time, as in "310 µs copying".
    pub phrase: &'static str,
    /// What it is, and what usually lowers it.
    pub meaning: &'static str,
    /// Beginnings of the names of functions, without leading underscores, or of modules. The longest
    /// that fits wins. What any layer may call, such as `memcpy`, a lock or an allocator, is left
    /// out, so that it counts for its caller.
    prefixes: &'static str,
}

pub const INTERRUPT: &str = "interrupt";
pub const USER: &str = "user";
pub const OTHER: &str = "other";

pub const ACTIVITIES: [ActivityKind; 18] = [
    ActivityKind {
        name: "copy",
        phrase: "copying",
        meaning: "Copying data between a program and the kernel. Direct I/O or mmap avoids it.",
        prefixes: "copy_to_iter copy_from_iter copy_page_to_iter copy_page_from_iter copy_folio_ \
            copy_mc_ copy_user_ copy_to_user copy_from_user arch_copy_ rep_movs_ copyin copyout \
            iov_iter_zero fuse_copy_do sg_copy_ from_buffer append_to_buffer bio_copy_ swiotlb_bounce",
    },
    ActivityKind {
        name: "page-cache",
        phrase: "in the page cache",
        meaning: "Finding, adding, writing back and dropping cached pages. Direct I/O or larger requests lower it.",
        prefixes: "filemap_ page_cache_ pagecache_ read_pages readahead_ ondemand_readahead \
            force_page_cache do_page_cache do_sync_mmap_readahead do_async_mmap_readahead \
            next_uptodate_ generic_perform_write generic_file_buffered generic_fadvise find_get_ \
            find_lock_entries grab_cache_page add_to_page_cache delete_from_page_cache \
            folio_mark_ folio_start_writeback folio_end_ folio_clear_dirty folio_wait_ folio_wake_ \
            folio_unlock folio_account_ folio_unmap_invalidate mark_page_accessed workingset_ \
            write_cache_pages writeback_ wb_ do_writepages tag_pages_for balance_dirty_pages \
            invalidate_inode_pages invalidate_mapping mapping_try_invalidate mapping_evict \
            truncate_inode_ truncate_cleanup file_write_and_wait mark_buffer_dirty block_write_ \
            block_commit_write block_read_full block_dirty_folio block_page_mkwrite \
            create_empty_buffers folio_create_buffers folio_alloc_buffers try_to_free_buffers \
            end_buffer_async mpage_",
    },
    ActivityKind {
        name: "memory",
        phrase: "managing memory",
        meaning: "Page faults, and pinning, zeroing and reclaiming pages. Huge pages and reused buffers lower it.",
        prefixes: "asm_exc_page_fault exc_page_fault page_fault do_user_addr_fault do_page_fault \
            do_mem_abort handle_mm_fault handle_pte_fault do_fault do_anonymous_page do_wp_page \
            do_huge_pmd finish_fault set_pte_range fault_in_ gup_ get_user_pages pin_user_pages \
            unpin_user_ internal_get_user_pages follow_page try_grab_ iov_iter_extract \
            iov_iter_get_pages bio_release_pages bio_set_pages_dirty bio_check_pages_dirty \
            clear_page clear_huge_page folio_zero_user kernel_init_pages kswapd balance_pgdat \
            shrink_ try_to_free_ try_to_unmap evict_folios lru_gen_ kcompactd compact_ migrate_pages \
            khugepaged unmap_ zap_pte zap_pmd zap_pud zap_p4d zap_page_ zap_present_ \
            zap_nonpresent_ zap_huge_ zap_vma exit_mmap do_mmap vm_mmap mmap_region do_vmi_ vm_munmap \
            do_munmap madvise_ do_madvise do_mprotect dup_mmap copy_page_range tlb_ flush_tlb \
            folio_mkclean page_mkclean vmstat_ lru_add_drain",
    },
    ActivityKind {
        name: "filesystem",
        phrase: "in the filesystem",
        meaning: "Mapping, allocating and naming files. Larger requests, and overwriting in place, lower it.",
        prefixes: "ext4 ext2 xfs btrfs f2fs fuse shmem_ ramfs_ nfs ceph cifs smb2_ ovl_ overlay zfs \
            zpl_ fat_ vfat exfat ntfs erofs squashfs bch2_ gfs2 ocfs2 lustre netfs virtio_fs v9fs \
            iomap_ mb_ es_ mpage_map_ mpage_prepare_ mpage_process_ mpage_submit_ mpage_release_ \
            mpage_end_io request_wait_answer end_bbio_ extent_ submit_extent_ run_delalloc_ \
            cow_file_range finish_ordered_fn simple_end_io_work generic_file_ generic_write_ \
            file_modified file_update_time file_remove_privs touch_atime mark_inode_dirty \
            path_ filename_ link_path_walk lookup_ do_filp_open do_file_open do_dentry_open \
            d_lookup d_alloc dput iput evict vfs_create vfs_unlink vfs_rename vfs_mkdir vfs_rmdir \
            vfs_getattr vfs_statx vfs_fstat vfs_fsync iterate_dir sync_inodes sync_filesystem \
            iterate_supers bdev_getblk find_get_block",
    },
    ActivityKind {
        name: "journal",
        phrase: "in the journal",
        meaning: "Logging changes so that they survive a crash. Fewer flushes, and fdatasync for fsync, lower it.",
        prefixes: "jbd2 kjournald start_this_handle ext4_journal_ ext4_fc_ xlog_ xfs_log_ xfs_trans_ \
            xfsaild btrfs_log_ btrfs_sync_log btrfs_commit_transaction transaction_kthread zil_ txg_",
    },
    ActivityKind {
        name: "checksum",
        phrase: "on checksums",
        meaning: "Computing and storing checksums. A cheaper algorithm, or none, lowers it.",
        prefixes: "crc chksum_ xxh blake2 sha1 sha256 sha512 crypto_shash crypto_ahash fletcher_ \
            btrfs_csum btrfs_data_csum_ok btrfs_check_sector_csum btrfs_check_block_csum \
            btrfs_lookup_bio_sums btrfs_calculate_block_csum csum_one_bio csum_tree_block t10_pi_ \
            bio_integrity_ blk_integrity_ verity_ dm_verity dm_integrity fsverity_ zio_checksum \
            abd_checksum_ abd_fletcher_ zfs_sha zfs_blake3 tf_sha sha_incremental SHA2 SHA512 Blake3 \
            blake3 Skein skein_ Edon edonr_",
    },
    ActivityKind {
        name: "compression",
        phrase: "on compression",
        meaning: "Compressing and decompressing. A lower level or a faster algorithm lowers it.",
        prefixes: "zstd ZSTD HUF_ FSE_ HIST_ lz4 LZ4 lzo zlib_ deflate inflate xz_ zcomp_ \
            btrfs_compress btrfs_decompress compress_file_range zio_compress zio_decompress zfs_zstd \
            zfs_ZSTD zfs_HUF_ zfs_FSE_ zfs_HIST_ zzstd zfs_lz zfs_gzip zfs_zle gzip_ lzjb_ zle_",
    },
    ActivityKind {
        name: "parity",
        phrase: "on parity",
        meaning: "Computing RAID parity. Writes of whole stripes lower it, and mirrors need none.",
        prefixes: "raid6_ xor_avx xor_sse xor_neon xor_arm64 xor_8regs xor_32regs xor_blocks xor_gen \
            async_xor async_gen_syndrome async_raid6 raidz_gen_ raidz_rec_ raidz_syn_ raidz_add \
            raidz_mul raidz_copy raidz_zero abd_raidz_ vdev_raidz_generate vdev_raidz_math \
            vdev_raidz_reconstruct",
    },
    ActivityKind {
        name: "encryption",
        phrase: "on encryption",
        meaning: "Encrypting and decrypting. AES instructions, and larger sectors for dm-crypt, lower it.",
        prefixes: "aes crypto_aes crypto_skcipher crypto_aead crypto_cipher crypto_ecb crypto_cbc \
            skcipher_ xts ecb_ cbc_ gcm_ chacha adiantum crypt_ kcryptd dm_crypt dmcrypt cryptd \
            fscrypt_encrypt fscrypt_decrypt fscrypt_crypt fscrypt_fname_encrypt fname_decrypt \
            blk_crypto_fallback zio_crypt zio_do_crypt",
    },
    ActivityKind {
        name: "block",
        phrase: "in the block layer",
        meaning: "Building, queueing and completing requests. Larger requests and the `none` scheduler lower it.",
        prefixes: "blk_ blkdev_ blkcg_ bio_ submit_bio submit_bh bdev_ dd_ deadline_ bfq kyber elv_ \
            wbt_ rq_qos_ ioc_ throtl_ sbitmap_ dm_ clone_endio linear_ stripe_ md_ raid",
    },
    ActivityKind {
        name: "driver",
        phrase: "in the driver",
        meaning: "Talking to the device. Larger requests, deeper queues and DMA lower it.",
        prefixes: "nvme virtio virtblk virtqueue vring_ vp_ vm_notify scsi sd_ sr_ sg_io sg_read \
            sg_write sg_ioctl sg_common st_ read_tape ata_ libata ahci piix sata_ mpt3 megasas \
            megaraid sym53c sym_ qla lpfc usb uas_ xhci mmc_ ufshcd storvsc blkif_ xen_blkfront \
            loop lo_ nbd ublk rbd_ null_ brd_ zram dma_ iommu_ iotoll",
    },
    ActivityKind {
        name: INTERRUPT,
        phrase: "in interrupts",
        meaning: "Taking interrupts. Deeper queues, or polling, mean fewer for each request.",
        prefixes: "asm_common_interrupt common_interrupt asm_sysvec_ sysvec_ irq_exit irq_thread \
            irqentry_ handle_irq handle_edge_irq handle_softirqs do_softirq run_ksoftirqd \
            net_rx_action el1_interrupt el0_interrupt el1h_64_irq el0t_64_irq",
    },
    ActivityKind {
        name: "network",
        phrase: "on the network",
        meaning: "Sending and receiving. Larger frames and requests, and offloads, lower it.",
        prefixes: "tcp_ udp_ ip_ ip6_ ipv6_ inet_ sock_ skb_ netif_ napi_ dev_queue_xmit unix_ tls_ \
            sunrpc rpc_ xprt_ xs_ svc_ nf_ virtnet_ virtio_net mlx ena_ ixgbe i40e ice_ bnxt e1000 \
            ib_ rdma_ libceph iscsi",
    },
    ActivityKind {
        name: "io_uring",
        phrase: "in io_uring",
        meaning: "Keeping the rings, and any polling. Larger batches lower it, and so does leaving SQPOLL off.",
        prefixes: "io_ do_sys_io_uring x64_sys_io_uring arm64_sys_io_uring tctx_task_work kiocb_done",
    },
    ActivityKind {
        name: "syscall",
        phrase: "on system calls",
        meaning: "Entering the kernel and checking each call. Larger requests, or batches, lower it.",
        prefixes: "syscall_exit syscall_enter syscall_return exit_to_user fdget fget fput filp_ \
            file_close rw_verify_area security_ selinux_ apparmor_ bpf_lsm_ fsnotify audit_ \
            seccomp_ import_ aio_ io_submit_one do_io_getevents read_events lookup_ioctx \
            put_reqs_available get_reqs_available posix_cpu_ posix_get_ fcntl_ do_fcntl posix_lock \
            pipe_ anon_pipe_ read_zero read_iter_zero write_null get_random_",
    },
    ActivityKind {
        name: "scheduler",
        phrase: "in the scheduler",
        meaning: "Putting threads to sleep and waking them, and starting processes. Deeper queues lower it.",
        prefixes: "schedule io_schedule preempt_schedule finish_task_switch switch_ try_to_wake_up \
            ttwu_ wake_up default_wake_function autoremove_wake sched_ hrtimer_ do_nanosleep futex_ \
            do_futex queue_work kick_pool mod_delayed_work kernel_clone do_exit do_execve bprm_ \
            do_wait rcu_gp_",
    },
    ActivityKind {
        name: USER,
        phrase: "in user space",
        meaning: "The programs' own code, a FUSE daemon's included. Their own profile says what lowers it.",
        prefixes: "",
    },
    ActivityKind {
        name: OTHER,
        phrase: "elsewhere",
        meaning: "Code that iotoll has no rule for, or time without samples. The flame graph shows which.",
        prefixes: "",
    },
];

/// All work passes through these, so they claim only what is done at most `ENTRY_DEPTH` calls
/// further in. Else an unknown driver would pass for a system call.
const ENTRY_POINTS: [(&str, &str); 2] = [
    (
        "syscall",
        "entry_SYSCALL do_syscall x64_sys_ arm64_sys_ el0_svc invoke_syscall ksys_ do_sys_ \
        vfs_ do_iter_ do_readv do_writev do_preadv do_pwritev",
    ),
    (
        "scheduler",
        "ret_from_fork kthread worker_thread process_one_work process_scheduled_works \
        smpboot_thread_fn",
    ),
];
const ENTRY_DEPTH: usize = 2;

/// These functions trace system calls and interrupts, so their cost is the meter's.
const TRACING: &str = "perf_trace_ perf_tp_event perf_swevent perf_event_ trace_event_ syscall_trace_enter syscall_exit_work";

/// What one function says of a stack that has it.
#[derive(Clone, Copy, Debug, Default)]
pub struct FunctionClass {
    activity: Option<&'static str>,
    entry_point: Option<&'static str>,
    is_tracing: bool,
}

impl FunctionClass {
    /// `function` is `name` or `name [module]`.
    pub fn of(function: &str) -> Self {
        if function == Profile::UNKNOWN {
            return Self::default();
        }
        let (name, module) = function.split_once(" [").unwrap_or((function, ""));
        let name = name.trim_start_matches('_');
        let activities = ACTIVITIES.map(|activity| (activity.name, activity.prefixes));
        Self {
            activity: longest_match(name, &activities)
                .or_else(|| longest_match(module, &activities)),
            entry_point: longest_match(name, &ENTRY_POINTS),
            is_tracing: longest_match(name, &[("", TRACING)]).is_some(),
        }
    }
}

fn longest_match(name: &str, rules: &[(&'static str, &str)]) -> Option<&'static str> {
    let prefixes = rules.iter().flat_map(|(activity, prefixes)| {
        prefixes.split_ascii_whitespace().map(move |prefix| (*activity, prefix))
    });
    let fitting = prefixes.filter(|(_, prefix)| name.starts_with(prefix));
    fitting.max_by_key(|(_, prefix)| prefix.len()).map(|(activity, _)| activity)
}

/// The innermost function that has a rule decides. The meter's own work gives `None`.
pub fn classify(stack: &[FunctionClass]) -> Option<&'static str> {
    let mut from_innermost = stack.iter().rev().enumerate();
    let activity = from_innermost.find_map(|(depth, class)| {
        class.activity.or(class.entry_point.filter(|_| depth <= ENTRY_DEPTH))
    });
    let fallback = if stack.is_empty() { USER } else { OTHER };
    (!stack.iter().any(|class| class.is_tracing)).then_some(activity.unwrap_or(fallback))
}

impl ActivityKind {
    pub fn named(name: &str) -> &'static Self {
        ACTIVITIES
            .iter()
            .find(|activity| activity.name == name)
            .unwrap_or(&ACTIVITIES[ACTIVITIES.len() - 1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_belongs_to_its_innermost_known_function() {
        for (stack, expected) in [
            ("", Some("user")),
            (
                "do_syscall_64;vfs_read;filemap_read;_copy_to_iter;rep_movs_alternative",
                Some("copy"),
            ),
            ("do_syscall_64;vfs_write;ext4_da_write_begin;_raw_spin_lock", Some("filesystem")),
            ("ext4_dirty_inode;__ext4_journal_start_sb;kmem_cache_alloc", Some("journal")),
            ("kthread;worker_thread;helper [dm_crypt];memcpy", Some("encryption")),
            ("ext4_search_dir;fscrypt_match_name", Some("filesystem")),
            ("filemap_read;asm_common_interrupt;_raw_spin_unlock", Some("interrupt")),
            ("do_syscall_64;vfs_read;mutex_lock", Some("syscall")),
            ("do_syscall_64;vfs_read;acme_read;acme_wait;memcpy", Some("other")),
            ("exit_mmap;zap_pte_range", Some("memory")),
            ("zpl_lookup [zfs];zap_lookup_norm [zfs];zap_put_leaf [zfs]", Some("filesystem")),
            ("zio_execute [zfs];zfs_ZSTD_compressBlock_fast [zfs]", Some("compression")),
            ("zio_execute [zfs];zfs_HUF_compress1X_usingCTable [zfs]", Some("compression")),
            ("zio_execute [zfs];zfs_sha256_transform_shani [zfs]", Some("checksum")),
            ("vdev_raidz_io_start [zfs];raidz_gen_pq_add [zfs]", Some("parity")),
            ("raid5d [raid456];raid6_avx24_gen_syndrome [raid6_pq]", Some("parity")),
            ("raid_run_ops [raid456];xor_avx_5 [xor]", Some("parity")),
            ("raid5d [raid456];handle_stripe [raid456]", Some("block")),
            ("[unknown];[unknown]", Some("other")),
            ("do_syscall_64;perf_trace_sys_exit;memcpy", None),
        ] {
            let classes: Vec<_> = stack.split_terminator(';').map(FunctionClass::of).collect();
            assert_eq!(classify(&classes), expected, "{stack}");
        }
    }

    #[test]
    fn no_prefix_is_in_the_table_twice() {
        let mut seen = std::collections::HashSet::new();
        for prefix in
            ACTIVITIES.iter().flat_map(|activity| activity.prefixes.split_ascii_whitespace())
        {
            assert!(seen.insert(prefix), "{prefix}");
        }
    }
}
