//! Tells a server that a watched tree started from any other.

use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::TreeId;

/// The machine's own services, which are as much a part of it as its kernel: names of users, the
/// log, and the GPU's driver.
const SYSTEM_SERVICES: &[&str] = &[
    "/run/nscd",
    "/run/nvidia-fabricmanager",
    "/run/nvidia-persistenced",
    "/run/systemd/journal",
    "/run/systemd/userdb",
    "/var/lib/sss/pipes",
];

/// The state of a listening socket in `/proc/net/tcp`.
const LISTENING: &str = "0A";

/// Where a socket leads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Address {
    Path(PathBuf),
    /// A Unix socket's name outside the file system.
    Abstract(Vec<u8>),
    /// A port of this machine.
    Port(u16),
    Remote,
}

impl Address {
    /// Reads a `sockaddr`. `None` where it leads to the kernel, or nowhere.
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let (family, rest) = bytes.split_first_chunk()?;
        let host: IpAddr = match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_UNSPEC | libc::AF_NETLINK | libc::AF_ALG => return None,
            libc::AF_UNIX if *rest.first()? == 0 => return Some(Self::Abstract(rest.into())),
            libc::AF_UNIX => {
                let name = rest.split(|&byte| byte == 0).next()?;
                return Some(Self::Path(OsStr::from_bytes(name).into()));
            }
            libc::AF_INET => Ipv4Addr::from(*rest.get(2..)?.first_chunk::<4>()?).into(),
            libc::AF_INET6 => Ipv6Addr::from(*rest.get(6..)?.first_chunk::<16>()?).to_canonical(),
            _ => return Some(Self::Remote),
        };
        match u16::from_be_bytes(*rest.first_chunk()?) {
            // `getaddrinfo` connects to no port, to learn which addresses have a route.
            0 => None,
            port if host.is_loopback() || host.is_unspecified() => Some(Self::Port(port)),
            _ => Some(Self::Remote),
        }
    }
}

/// The sockets that watched trees have offered.
#[derive(Debug, Default)]
pub(crate) struct Servers {
    pub(crate) by_name: FxHashMap<Address, TreeId>,
    /// A port may be the kernel's choice, so such a socket is known by its inode.
    pub(crate) by_inode: FxHashMap<u64, TreeId>,
    /// The descriptor and the inode of each listener of our own, by its port.
    ours: FxHashMap<u16, (i32, u64)>,
}

impl Servers {
    pub(crate) fn add_ours(&mut self, listener: &TcpListener) {
        let fd = listener.as_raw_fd();
        let port = listener.local_addr().ok().map(|address| address.port());
        self.ours.extend(port.zip(own_inode(fd).map(|inode| (fd, inode))));
    }

    /// Whether we still listen at a port. The kernel's tables take milliseconds to read.
    pub(crate) fn is_ours(&self, port: u16) -> bool {
        self.ours.get(&port).is_some_and(|&(fd, inode)| own_inode(fd) == Some(inode))
    }
}

fn own_inode(fd: i32) -> Option<u64> {
    inode(std::process::id() as i32, fd)
}

/// The inode of a thread's socket.
pub(crate) fn inode(thread: i32, fd: i32) -> Option<u64> {
    let name = std::fs::read_link(format!("/proc/{thread}/fd/{fd}")).ok()?;
    name.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}

/// The inodes of the sockets that serve a port, as a thread sees them.
pub(crate) fn serving(thread: i32, port: u16) -> Vec<u64> {
    let suffix = format!(":{port:04X}");
    let mut inodes = Vec::new();
    for table in ["tcp", "tcp6", "udp", "udp6"] {
        let rows = std::fs::read_to_string(format!("/proc/{thread}/net/{table}"));
        inodes.extend(rows.unwrap_or_default().lines().filter_map(|row| {
            let fields: Vec<_> = row.split_whitespace().collect();
            let serves = table.starts_with("udp") || *fields.get(3)? == LISTENING;
            let inode = fields.get(9)?.parse::<u64>().ok()?;
            (serves && fields[1].ends_with(&suffix)).then_some(inode)
        }));
    }
    inodes
}

pub(crate) fn is_system_service(path: &Path) -> bool {
    crate::resolve::is_virtual(path) || SYSTEM_SERVICES.iter().any(|known| path.starts_with(known))
}
