// What the programs use of the kernel. The loader finds each field by its name, so a structure
// lists only the fields that are read.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef _Bool bool;

#define SECTION(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))

// A program is named after its tracepoint. A raw one gets plain numbers, and so can be attached to
// a module, whose types the loader does not know.
#define TRACEPOINT(name) SECTION("tp_btf/" #name) int name(u64 *arguments)
#define RAW_TRACEPOINT(name) SECTION("raw_tp/" #name) int name(u64 *arguments)

enum { HASH = 1, ARRAY = 2, PER_CPU_ARRAY = 6, RING_BUFFER = 27 };
enum { ANY_ENTRY = 0, NEW_ENTRY = 1 };
enum { NO_WAKE_UP = 1 };

#define MAP(name, kind, key_type, value_type, entries) \
    struct {                                           \
        int (*type)[kind];                             \
        int (*max_entries)[entries];                   \
        key_type *key;                                 \
        value_type *value;                             \
    } name SECTION(".maps")

static void *(*const map_lookup)(void *map, const void *key) = (void *)1;
static long (*const map_update)(void *map, const void *key, const void *value, u64 how) = (void *)2;
static long (*const map_delete)(void *map, const void *key) = (void *)3;
static u64 (*const monotonic_ns)(void) = (void *)5;
static long (*const read_kernel)(void *to, u32 bytes, const void *from) = (void *)113;
static long (*const read_kernel_text)(void *to, u32 bytes, const void *from) = (void *)115;
static long (*const ring_output)(void *ring, void *data, u64 bytes, u64 flags) = (void *)130;
static struct task_struct *(*const current_task)(void) = (void *)158;

// Reads through a pointer whose type the verifier does not know. A bad address gives zero.
#define READ(place)                                   \
    ({                                                \
        __typeof__(place) value_;                     \
        read_kernel(&value_, sizeof value_, &(place)); \
        value_;                                       \
    })
// Older kernels allow no arithmetic on a pointer whose type they know, but do on a copy of it.
#define ADDRESS(place) ((u64)READ(place))
#define HAS_FIELD(type, field) __builtin_preserve_field_info(((type *)0)->field, 2)
#define OFFSET_OF(type, field) __builtin_preserve_field_info(((type *)0)->field, 0)
#define SIZE_OF(type) __builtin_preserve_type_info(*(type *)0, 1)
#define BIT(type, name) (1ull << __builtin_preserve_enum_value(*(type *)name, 1))

enum { RUNNING = 0, INTERRUPTIBLE = 1, DEAD = 0x80 };
enum { IS_WORKER = 0x20, IS_SWAPPER = 0x20000, IS_KERNEL_THREAD = 0x200000 };
enum { OPERATION_MASK = 0xff, OP_READ = 0, OP_WRITE = 1, OP_ZONE_APPEND = 7, OP_WRITE_ZEROES = 9 };
enum { BLOCK_SOFTIRQ = 4 };
enum { TIMER_IS_IRQ_SAFE = 0x200000 };
enum { UNIX_FAMILY = 1, INET_FAMILY = 2, INET6_FAMILY = 10 };
enum { FILE_TYPE_MASK = 0170000, REGULAR_FILE = 0100000, FOLDER = 0040000, BLOCK_DEVICE = 0060000 };
enum { LOOP_MAJOR = 7, MINOR_BITS = 20 };

enum req_flag_bits { __REQ_META, __REQ_FUA, __REQ_PREFLUSH };
enum pageflags { PG_locked, PG_writeback };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block { u32 s_dev; unsigned long s_blocksize; };
struct hlist_head { void *first; };
struct inode {
    u16 i_mode;
    struct super_block *i_sb;
    unsigned long i_ino;
    u32 i_generation;
    struct hlist_head i_dentry;
};
struct address_space { struct inode *host; };
struct qstr { const char *name; };
struct hlist_node { void *next; };
struct dentry { struct dentry *d_parent; struct qstr d_name; struct hlist_node d_alias; };
struct dentry___with_union { union { struct hlist_node d_alias; } d_u; };
struct file { struct inode *f_inode; };
struct kiocb { struct file *ki_filp; };
struct fdtable { u32 max_fds; struct file **fd; };
struct files_struct { struct fdtable *fdt; };

struct kernfs_node { u64 id; };
struct cgroup { struct kernfs_node *kn; };
struct css_set { struct cgroup *dfl_cgrp; };
struct mm_struct { struct file *exe_file; };
struct sched_entity { u64 sum_exec_runtime; };
struct task_struct {
    u32 __state;
    u32 flags;
    struct sched_entity se;
    struct mm_struct *mm;
    int pid;
    int tgid;
    struct task_struct *group_leader;
    char comm[16];
    struct files_struct *files;
    struct css_set *cgroups;
};

struct block_device { u32 bd_dev; };
struct bio_vec { void *bv_page; };
struct bvec_iter { u32 bi_size; u32 bi_idx; };
struct bio {
    struct block_device *bi_bdev;
    u32 bi_opf;
    struct bvec_iter bi_iter;
    struct bio_vec *bi_io_vec;
};
struct gendisk { struct block_device *part0; };
struct request_queue { struct gendisk *disk; };
struct request { struct request_queue *q; struct bio *bio; };

struct workqueue_struct { char name[24]; };
struct pool_workqueue { struct workqueue_struct *wq; };
struct timer_list { u32 flags; };
struct delayed_work { struct timer_list timer; };

struct upid { int nr; };
struct pid { struct upid numbers[1]; };
struct sock_common { u16 skc_family; u16 skc_dport; u16 skc_num; };
struct sock { struct sock_common __sk_common; u32 sk_max_ack_backlog; struct pid *sk_peer_pid; };
struct unix_sock { void *addr; };

struct xfs_mount { struct super_block *m_super; };
struct xlog { struct xfs_mount *l_mp; };

#pragma clang attribute pop

// The first words of a page have changed their names and types, but never their places.
struct page_words {
    u64 flags;
    // In all but the first page of a folio, this leads to the first, and its lowest bit is set.
    u64 head;
    u64 unused;
    struct address_space *mapping;
    u64 index;
};
