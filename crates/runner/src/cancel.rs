//! Stopping a run from outside.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};

/// Asks supervised processes, and the run, to stop. Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicUsize>);

impl Cancel {
    /// A handle that SIGINT and SIGTERM trigger. They no longer end this process, so the caller
    /// must look at [`signal`](Self::signal) between its own steps.
    pub fn on_signals() -> io::Result<Self> {
        let cancel = Self::default();
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_usize(signal, Arc::clone(&cancel.0), signal as usize)?;
        }
        Ok(cancel)
    }

    /// Cancels as if this signal had arrived.
    pub fn trigger(&self, signal: i32) {
        self.0.store(signal.max(1) as usize, Ordering::SeqCst);
    }

    /// The signal that asked for the stop, if one did.
    pub fn signal(&self) -> Option<i32> {
        Some(self.0.load(Ordering::SeqCst) as i32).filter(|&signal| signal != 0)
    }
}
