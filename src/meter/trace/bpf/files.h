// Makes a thread work for the file that its system call names. These run only when owners are files.

enum { CALL_NUMBERS = 1024 };

// For each system call, whether its first argument is the descriptor that it works on.
MAP(calls_on_files, ARRAY, u32, u32, CALL_NUMBERS);

INLINE int work_on(struct file *file) {
    account owner = file ? file_of(READ(file->f_inode)) : NOBODY;
    struct thread *thread = owner ? settle() : 0;
    if (thread && !thread->is_kernel && kind_of(thread->home) != DAEMON)
        thread->owner = owner;
    return 0;
}

RAW_TRACEPOINT(sys_enter) {
    u32 number = arguments[1], descriptor;
    u32 *is_on_file = map_lookup(&calls_on_files, &number);
    if (!is_on_file || !*is_on_file)
        return 0;
    read_kernel(&descriptor, sizeof descriptor, (void *)arguments[0] + settings.argument_offset);
    struct fdtable *table = current_task()->files->fdt;
    return descriptor < table->max_fds ? work_on(READ(READ(table->fd)[descriptor])) : 0;
}

// Asynchronous direct I/O names its file in no system call.
RAW_TRACEPOINT(iomap_dio_rw_begin) { return work_on(READ(((struct kiocb *)arguments[0])->ki_filp)); }

RAW_TRACEPOINT(sys_exit) {
    struct thread *thread = thread_of(current_task());
    if (thread && kind_of(thread->owner) == FILE && kind_of(thread->home) != DAEMON)
        work_for(NOBODY);
    return 0;
}
