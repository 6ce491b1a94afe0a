//! The engines, and the one table of what each can do.

use super::values::{Mode, words};

words!(EngineKind {
    /// The plan replaces this by a real engine.
    Auto = "auto",
    Sync = "sync",
    Mmap = "mmap",
    Aio = "aio",
    PosixAio = "posix-aio",
    Uring = "uring",
    UringSqpoll = "uring-sqpoll",
    UringIopoll = "uring-iopoll",
    Null = "null",
    Scsi = "scsi",
    Sg = "sg",
    SgMmap = "sg-mmap",
    Nvme = "nvme",
    NvmeUring = "nvme-uring",
    KernelBio = "kernel-bio",
    KernelScsi = "kernel-scsi",
    KernelQueue = "kernel-queue",
});

#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub path: IoPath,
    /// The most requests that a thread can have in flight, if the engine limits them.
    pub max_depth: Option<u32>,
    /// The first is the default.
    pub modes: &'static [Mode],
    pub trims: bool,
    pub dsync_writes: bool,
    pub serves_tapes: bool,
    /// Whether data moves through buffers of the driver's or the module's, and not through ours.
    pub own_buffers: bool,
    pub uses_ring: bool,
    pub polling: Option<Polling>,
    /// Whether the device starts on one batch while the next is being made.
    pub overlaps_batches: bool,
    /// Whether requests to the page cache are queued, rather than served as they are submitted.
    pub queues_buffered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IoPath {
    /// Requests complete at once, with no target.
    Nowhere,
    /// Requests are reads and writes of a file or block device.
    File,
    /// Requests are page faults of a mapped file.
    Mapping,
    /// Requests are the device's own commands, and go past the block layer.
    Passthrough(Protocol, Node),
    /// Requests come from iotoll's kernel module, as the device's own commands or not.
    Module(Option<Protocol>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Scsi,
    Nvme,
}

/// `/dev/sda` and `/dev/nvme0n1`, or `/dev/sg0` and `/dev/ng0n1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    Disk,
    Generic,
}

/// A polling thread spins, and so is busy whatever the device does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Polling {
    Submissions,
    Completions,
}

const QUEUED: Capabilities = Capabilities {
    path: IoPath::File,
    max_depth: None,
    modes: Mode::ALL,
    trims: false,
    dsync_writes: true,
    serves_tapes: false,
    own_buffers: false,
    uses_ring: false,
    polling: None,
    overlaps_batches: false,
    queues_buffered: true,
};
const SYNCHRONOUS: Capabilities = Capabilities { max_depth: Some(1), ..QUEUED };
const RING: Capabilities = Capabilities { uses_ring: true, ..QUEUED };
const ONLY_DIRECT: &[Mode] = &[Mode::Direct];

const fn passthrough(protocol: Protocol, node: Node, base: Capabilities) -> Capabilities {
    Capabilities { path: IoPath::Passthrough(protocol, node), modes: ONLY_DIRECT, ..base }
}

const fn module(protocol: Option<Protocol>) -> Capabilities {
    Capabilities { path: IoPath::Module(protocol), modes: ONLY_DIRECT, own_buffers: true, ..QUEUED }
}

impl EngineKind {
    /// `tune` tries these unless it is given a list. The likeliest come first.
    pub const SEARCHED: &[Self] =
        &[Self::Uring, Self::Sync, Self::Aio, Self::UringIopoll, Self::UringSqpoll, Self::Mmap];

    pub const fn capabilities(self) -> Capabilities {
        use Node::{Disk, Generic};
        use Protocol::{Nvme, Scsi};
        match self {
            Self::Auto | Self::Sync => {
                Capabilities { trims: true, serves_tapes: true, ..SYNCHRONOUS }
            }
            Self::Mmap => Capabilities {
                path: IoPath::Mapping,
                modes: &[Mode::Buffered, Mode::Cached],
                dsync_writes: false,
                ..SYNCHRONOUS
            },
            Self::Aio => Capabilities { overlaps_batches: true, queues_buffered: false, ..QUEUED },
            Self::PosixAio => {
                Capabilities { modes: &[Mode::Direct, Mode::Buffered, Mode::Cached], ..QUEUED }
            }
            Self::Uring => Capabilities { overlaps_batches: true, ..RING },
            Self::UringSqpoll => Capabilities { polling: Some(Polling::Submissions), ..RING },
            Self::UringIopoll => Capabilities {
                polling: Some(Polling::Completions),
                modes: ONLY_DIRECT,
                dsync_writes: false,
                ..RING
            },
            Self::Null => {
                Capabilities { path: IoPath::Nowhere, trims: true, serves_tapes: true, ..QUEUED }
            }
            Self::Scsi => passthrough(Scsi, Disk, SYNCHRONOUS),
            Self::Sg => passthrough(Scsi, Generic, Capabilities { max_depth: Some(16), ..QUEUED }),
            Self::SgMmap => {
                passthrough(Scsi, Generic, Capabilities { own_buffers: true, ..SYNCHRONOUS })
            }
            Self::Nvme => passthrough(Nvme, Disk, SYNCHRONOUS),
            Self::NvmeUring => passthrough(Nvme, Generic, RING),
            Self::KernelBio | Self::KernelQueue => module(None),
            Self::KernelScsi => module(Some(Scsi)),
        }
    }

    pub fn does_io(self) -> bool {
        self.capabilities().path != IoPath::Nowhere
    }

    pub fn maps_file(self) -> bool {
        self.capabilities().path == IoPath::Mapping
    }

    pub fn is_synchronous(self) -> bool {
        self.capabilities().max_depth == Some(1)
    }

    pub fn is_passthrough(self) -> bool {
        matches!(self.capabilities().path, IoPath::Passthrough(..))
    }

    pub fn uses_module(self) -> bool {
        matches!(self.capabilities().path, IoPath::Module(_))
    }

    pub fn uses_ring(self) -> bool {
        self.capabilities().uses_ring
    }

    /// Returns the protocol whose commands the engine sends, from user space or from the module.
    pub fn protocol(self) -> Option<Protocol> {
        match self.capabilities().path {
            IoPath::Passthrough(protocol, _) => Some(protocol),
            IoPath::Module(protocol) => protocol,
            IoPath::Nowhere | IoPath::File | IoPath::Mapping => None,
        }
    }
}
