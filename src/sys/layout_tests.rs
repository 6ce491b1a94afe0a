//! Holds our declarations against the system's headers, through the C compiler.

use std::mem::offset_of;
use std::process::Command;

use super::{aio, block, extents, perf};

#[test]
#[ignore = "needs a C compiler and the kernel's headers"]
fn declarations_match_the_system_headers() {
    let facts = [
        ("sizeof(struct iocb)", size_of::<aio::ControlBlock>()),
        ("offsetof(struct iocb, aio_rw_flags)", offset_of!(aio::ControlBlock, rw_flags)),
        ("offsetof(struct iocb, aio_lio_opcode)", offset_of!(aio::ControlBlock, opcode)),
        ("offsetof(struct iocb, aio_fildes)", offset_of!(aio::ControlBlock, fd)),
        ("offsetof(struct iocb, aio_buf)", offset_of!(aio::ControlBlock, buffer)),
        ("offsetof(struct iocb, aio_nbytes)", offset_of!(aio::ControlBlock, length)),
        ("offsetof(struct iocb, aio_offset)", offset_of!(aio::ControlBlock, offset)),
        ("sizeof(struct io_event)", size_of::<aio::Event>()),
        ("offsetof(struct io_event, res)", offset_of!(aio::Event, result)),
        ("IOCB_CMD_PREAD", aio::READ.into()),
        ("IOCB_CMD_PWRITE", aio::WRITE.into()),
        ("BLKDISCARD", block::BLKDISCARD as usize),
        ("LOOP_GET_STATUS64", block::LOOP_GET_STATUS64 as usize),
        ("sizeof(struct loop_info64)", size_of::<block::LoopStatus>()),
        ("offsetof(struct loop_info64, lo_inode)", offset_of!(block::LoopStatus, inode)),
        ("PERF_RECORD_SAMPLE", perf::SAMPLE as usize),
        ("PERF_EVENT_IOC_SET_OUTPUT", perf::SET_OUTPUT as usize),
        ("PERF_EVENT_IOC_SET_FILTER", perf::SET_FILTER as usize),
        ("FS_IOC_FIEMAP", extents::FS_IOC_FIEMAP as usize),
        ("FIEMAP_EXTENT_UNWRITTEN", extents::EXTENT_UNWRITTEN as usize),
        ("sizeof(struct fiemap)", offset_of!(extents::Query, extents)),
        ("offsetof(struct fiemap, fm_mapped_extents)", offset_of!(extents::Query, mapped)),
        ("sizeof(struct fiemap_extent)", size_of::<extents::Extent>()),
        ("offsetof(struct fiemap_extent, fe_flags)", offset_of!(extents::Extent, flags)),
    ];
    let headers = [
        "stddef.h",
        "linux/aio_abi.h",
        "linux/fiemap.h",
        "linux/fs.h",
        "linux/loop.h",
        "linux/perf_event.h",
    ];
    let mut source = headers.map(|header| format!("#include <{header}>\n")).concat();
    for (theirs, ours) in facts {
        source += &format!("_Static_assert({theirs} == {ours}, \"{theirs}\");\n");
    }
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&file, source).unwrap();
    let output = Command::new("cc").arg("-fsyntax-only").arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
