// Tells the reader what each process and file is called. Whatever stays in use is announced again
// every so often, so that the reader may forget old names.

enum { ANNOUNCING_PERIOD_BITS = 33, NAME_BYTES = 256, PATH_BYTES = 1024, PATH_DEPTH = 32 };

struct announcement {
    account id;
    // For a process, its id, and for a work queue 0. For a file, the device of its filesystem.
    u32 number;
    // A kernel thread has none.
    u64 cgroup;
    // For a process, its name. For a file, its own name and then each folder's, with zeros between.
    char text[32];
};

struct long_announcement {
    struct announcement start;
    char rest[PATH_BYTES + NAME_BYTES];
};

struct {
    int (*type)[RING_BUFFER];
    int (*max_entries)[1 << 21];
} announcements SECTION(".maps");
MAP(path_buffers, PER_CPU_ARRAY, u32, struct long_announcement, 1);

INLINE void announce_process(struct thread *thread, struct task_struct *task, const char *name) {
    // The verifier searches all the kernel's types for each pointer that is followed directly, and
    // nearly every program has a copy of this.
    u64 cgroup = thread->is_kernel ? 0 : READ(READ(READ(READ(task->cgroups)->dfl_cgrp)->kn)->id);
    struct announcement note = {thread->process, task->tgid, cgroup};
    read_kernel_text(note.text, sizeof note.text, name ?: READ(task->group_leader)->comm);
    if (ring_output(&announcements, &note, sizeof note, NO_WAKE_UP))
        count_lost_event();
    else
        thread->announced_at_ns = monotonic_ns();
}

// A worker serves many queues, and the queue tells more of its work than its own name does.
INLINE account queue_of(u64 address, const char *name) {
    u64 key = hash(address ^ monotonic_ns() >> ANNOUNCING_PERIOD_BITS) ^ READ(*(u64 *)name);
    struct announcement note = {tag_of(key)};
    if (note.id)
        return note.id;
    note.id = new_serial();
    read_kernel_text(note.text, sizeof note.text, name);
    if (ring_output(&announcements, &note, sizeof note, NO_WAKE_UP))
        return NOBODY;
    tag(key, note.id);
    return note.id;
}

// Returns NOBODY for what has no name, such as the inodes that hold a filesystem's metadata.
INLINE account file_of(struct inode *inode) {
    u16 type = READ(inode->i_mode) & FILE_TYPE_MASK;
    void *alias = READ(inode->i_dentry.first);
    if (!alias || (type != REGULAR_FILE && type != FOLDER && type != BLOCK_DEVICE))
        return NOBODY;
    u64 period = monotonic_ns() >> ANNOUNCING_PERIOD_BITS;
    u64 key = hash(hash((u64)inode ^ period) ^ READ(inode->i_ino)) ^ READ(inode->i_generation);
    account known = tag_of(key);
    struct long_announcement *note = only_entry(&path_buffers);
    if (known || !note)
        return known;

    struct dentry *entry = alias - (HAS_FIELD(struct dentry___with_union, d_u.d_alias)
                                        ? OFFSET_OF(struct dentry___with_union, d_u.d_alias)
                                        : OFFSET_OF(struct dentry, d_alias));
    char *text = (char *)note + __builtin_offsetof(struct announcement, text);
    // The length lives in the buffer, so that the verifier does not follow each of its values.
    volatile u64 *length = &note->start.cgroup;
    *length = 0;
    for (int depth = 0; depth < PATH_DEPTH; depth++) {
        struct dentry *parent = READ(entry->d_parent);
        u64 used = *length;
        if (used >= PATH_BYTES)
            break;
        // The root is called "/", which shows the reader that the path is whole.
        *length = used + read_kernel_text(text + used, NAME_BYTES, READ(entry->d_name.name));
        if (parent == entry)
            break;
        entry = parent;
    }
    account file = FILE | new_serial();
    note->start.id = file;
    note->start.number = READ(READ(inode->i_sb)->s_dev);
    u64 bytes = __builtin_offsetof(struct announcement, text) + *length;
    if (bytes > sizeof *note || ring_output(&announcements, note, bytes, NO_WAKE_UP)) {
        count_lost_event();
        return NOBODY;
    }
    tag(key, file);
    return file;
}
