//! The calls that offer a server, or speak to one.

use std::mem::{offset_of, size_of};

use super::Tree;
use super::caller::Caller;
use crate::calls::Call;
use crate::sockets::{self, Address};
use crate::spawn::locked;
use crate::{Doubt, Touch};

impl Tree {
    pub(super) fn serve(&mut self, caller: &Caller<'_>, call: Call) -> Option<()> {
        let inode = sockets::inode(caller.thread(), caller.int(0))?;
        locked(&self.shared.servers).by_inode.insert(inode, self.id);
        let name = match address(caller, call)? {
            Address::Path(name) => {
                let target = self.resolve(caller, None, &name, false)?;
                // Binding fails where another server's socket lies.
                target.found.is_none().then(|| self.replace(&target))?;
                Address::Path(target.path)
            }
            name @ Address::Abstract(_) => name,
            _ => return None,
        };
        locked(&self.shared.servers).by_name.insert(name, self.id);
        Some(())
    }

    pub(super) fn reach(&mut self, caller: &Caller<'_>, call: Call) -> Option<()> {
        let name = match address(caller, call)? {
            Address::Path(name) => {
                let target = self.resolve(caller, None, &name, true)?;
                if sockets::is_system_service(&target.path) {
                    return None;
                }
                self.note(&target.path, target.found, Touch::LOOKED);
                target.found.map(|_| Address::Path(target.path))?
            }
            other => other,
        };
        let owners = match &name {
            Address::Remote => {
                self.doubt(Doubt::Network);
                return None;
            }
            Address::Port(port) if locked(&self.shared.servers).is_ours(*port) => return None,
            Address::Port(port) => {
                let inodes = sockets::serving(caller.thread(), *port);
                // A test may knock until its own server is up.
                _ = match inodes.is_empty() {
                    true => self.unanswered.insert(*port),
                    false => self.unanswered.remove(port),
                };
                let servers = locked(&self.shared.servers);
                inodes.iter().map(|inode| servers.by_inode.get(inode).copied()).collect()
            }
            name => vec![locked(&self.shared.servers).by_name.get(name).copied()],
        };
        for owner in owners {
            match (owner, &name) {
                (Some(owner), _) => self.trace.servers.extend((owner != self.id).then_some(owner)),
                (None, Address::Path(path)) => self.doubt(Doubt::Server(Some(path.clone()))),
                (None, _) => self.doubt(Doubt::Server(None)),
            }
        }
        Some(())
    }
}

fn address(caller: &Caller<'_>, call: Call) -> Option<Address> {
    let (start, length) = match call {
        Call::Bind | Call::Connect => (caller.arg(1), caller.arg(2)),
        Call::SendTo => (caller.arg(4), caller.arg(5)),
        Call::SendMessage => {
            let field = |offset: usize| caller.word(caller.arg(1).checked_add(offset as u64)?);
            let start = field(offset_of!(libc::msghdr, msg_name)).filter(|&start| start != 0)?;
            (start, field(offset_of!(libc::msghdr, msg_namelen))?)
        }
        _ => return None,
    };
    let length = (length as u32 as usize).min(size_of::<libc::sockaddr_storage>());
    Address::parse(&caller.bytes(start, length)?)
}
