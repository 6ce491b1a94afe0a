//! Holds our declarations against the system's headers, through the C compiler.

use std::mem::offset_of;
use std::process::Command;

use super::{aio, block, extents, nvme, perf, scsi, tape};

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
        ("SG_IO", scsi::SG_IO as usize),
        ("SG_SET_RESERVED_SIZE", scsi::SG_SET_RESERVED_SIZE as usize),
        ("SG_GET_RESERVED_SIZE", scsi::SG_GET_RESERVED_SIZE as usize),
        ("-SG_DXFER_TO_DEV", -scsi::TO_DEVICE as usize),
        ("-SG_DXFER_FROM_DEV", -scsi::FROM_DEVICE as usize),
        ("sizeof(struct sg_io_hdr)", size_of::<scsi::Header>()),
        ("offsetof(struct sg_io_hdr, dxfer_len)", offset_of!(scsi::Header, length)),
        ("offsetof(struct sg_io_hdr, sbp)", offset_of!(scsi::Header, sense)),
        ("offsetof(struct sg_io_hdr, flags)", offset_of!(scsi::Header, flags)),
        ("offsetof(struct sg_io_hdr, pack_id)", offset_of!(scsi::Header, tag)),
        ("offsetof(struct sg_io_hdr, status)", offset_of!(scsi::Header, status)),
        ("offsetof(struct sg_io_hdr, host_status)", offset_of!(scsi::Header, host_status)),
        ("offsetof(struct sg_io_hdr, resid)", offset_of!(scsi::Header, residue)),
        ("offsetof(struct sg_io_hdr, info)", offset_of!(scsi::Header, info)),
        ("NVME_IOCTL_ID", nvme::IOCTL_ID as usize),
        ("NVME_IOCTL_ADMIN64_CMD", nvme::IOCTL_ADMIN64 as usize),
        ("NVME_IOCTL_IO64_CMD", nvme::IOCTL_IO64 as usize),
        ("NVME_URING_CMD_IO", nvme::URING_IO as usize),
        ("sizeof(struct nvme_passthru_cmd64)", size_of::<nvme::Command>()),
        ("offsetof(struct nvme_uring_cmd, nsid)", offset_of!(nvme::Command, namespace)),
        ("offsetof(struct nvme_uring_cmd, addr)", offset_of!(nvme::Command, data)),
        ("offsetof(struct nvme_uring_cmd, data_len)", offset_of!(nvme::Command, length)),
        ("offsetof(struct nvme_uring_cmd, cdw10)", offset_of!(nvme::Command, words)),
        ("offsetof(struct nvme_passthru_cmd64, result)", offset_of!(nvme::Command, result)),
        ("MTIOCTOP", tape::MTIOCTOP as usize),
        ("MTIOCGET", tape::MTIOCGET as usize),
        ("offsetof(struct mtop, mt_count)", offset_of!(tape::Request, count)),
        ("sizeof(struct mtget)", size_of::<tape::Status>()),
        ("offsetof(struct mtget, mt_gstat)", offset_of!(tape::Status, flags)),
        ("offsetof(struct mtget, mt_blkno)", offset_of!(tape::Status, record)),
        ("MTFSF", tape::Operation::ForwardFiles as usize),
        ("MTBSF", tape::Operation::BackFiles as usize),
        ("MTFSR", tape::Operation::ForwardRecords as usize),
        ("MTWEOF", tape::Operation::WriteFilemarks as usize),
        ("MTREW", tape::Operation::Rewind as usize),
        ("MTEOM", tape::Operation::ToEndOfData as usize),
        ("MTSETBLK", tape::Operation::SetBlockSize as usize),
        ("MTSETDRVBUFFER", tape::Operation::SetOptions as usize),
        ("MTCOMPRESSION", tape::Operation::SetCompression as usize),
        ("MT_ST_SETBOOLEANS", tape::SET_OPTIONS as usize),
        ("MT_ST_CLEARBOOLEANS", tape::CLEAR_OPTIONS as usize),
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
        "linux/nvme_ioctl.h",
        "linux/mtio.h",
        "scsi/sg.h",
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
