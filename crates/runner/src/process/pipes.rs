//! Moves a process's output and messages without ever blocking on one of them.

use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionbio;

use super::Launch;
use crate::{Error, Log, Sink, Stream};

const BUFFER: usize = 64 << 10;
/// More than a pipe can hold, yet an endless writer cannot keep us from the clock.
const READS_AT_ONCE: usize = 32;
const MAX_LINE: usize = 256 << 20;
/// How often to look for the end of a process that has closed its output, without a pidfd.
const SHORT_WAIT: Duration = Duration::from_millis(1);
/// How long the last lines of a connection may take to arrive after their sender has ended.
const LAST_LINES: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Pipes {
    /// The outputs that are still open.
    outputs: Vec<(Stream, PipeReader)>,
    channel: Option<UnixStream>,
    listener: Option<TcpListener>,
    is_connected: bool,
    /// The later connections. The process's children make them, and must not be kept waiting.
    ignored: Vec<TcpStream>,
    unsent: Vec<u8>,
    closing: bool,
    received: Vec<u8>,
    /// Where the next line in `received` starts, and where its newline is.
    line_start: usize,
    line_end: Option<usize>,
    buffer: Vec<u8>,
}

impl Pipes {
    pub(super) fn attach(command: &mut Command, launch: &Launch) -> io::Result<Self> {
        let mut outputs = Vec::new();
        let mut output = |stream| -> io::Result<_> {
            let (reader, writer) = io::pipe()?;
            ioctl_fionbio(&reader, true)?;
            outputs.push((stream, reader));
            Ok(writer)
        };
        let stdout = output(Stream::Stdout)?;
        let stderr = if launch.split { output(Stream::Stderr)? } else { stdout.try_clone()? };
        command.stdin(Stdio::null()).stdout(stdout).stderr(stderr);
        let mut channel = None;
        if launch.channel {
            let (ours, theirs) = UnixStream::pair()?;
            ours.set_nonblocking(true)?;
            command.stdin(OwnedFd::from(theirs));
            channel = Some(ours);
        }
        let mut listener = None;
        if let Some(variable) = launch.listen {
            let bound = listener.insert(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?);
            bound.set_nonblocking(true)?;
            command.env(variable, bound.local_addr()?.to_string());
        }
        Ok(Self { outputs, channel, listener, buffer: vec![0; BUFFER], ..Self::default() })
    }

    /// The socket on which the process may call us.
    pub(super) fn listener(&self) -> Option<&TcpListener> {
        self.listener.as_ref()
    }

    pub(super) fn send(&mut self, line: &[u8]) {
        self.unsent.extend_from_slice(line);
        self.unsent.push(b'\n');
        self.flush();
    }

    pub(super) fn close_sending(&mut self) {
        self.closing = true;
        self.flush();
    }

    /// Also forgets the lines that nobody has taken.
    pub(super) fn close_channel(&mut self) {
        (self.channel, self.line_start, self.line_end) = (None, 0, None);
        self.received.clear();
    }

    pub(super) fn has_line(&self) -> bool {
        self.line_end.is_some()
    }

    pub(super) fn next_line(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let Some(end) = self.line_end else {
            if self.received.len() > MAX_LINE {
                return Err(Error::runner("a runner sent an endless message", &Log::default()));
            }
            return Ok(None);
        };
        let line = self.received[self.line_start..end].to_vec();
        self.line_start = end + 1;
        self.line_end = memchr::memchr(b'\n', &self.received[end + 1..]).map(|at| end + 1 + at);
        if self.line_end.is_none() {
            self.received.drain(..std::mem::take(&mut self.line_start));
        }
        Ok(Some(line))
    }

    /// Waits for traffic and moves it. Returns whether the process may have ended.
    pub(super) fn pump(
        &mut self,
        exit: Option<BorrowedFd<'_>>,
        mut wait: Duration,
        sink: &mut dyn Sink,
    ) -> bool {
        let readable = exit.into_iter().chain(self.outputs.iter().map(|(_, pipe)| pipe.as_fd()));
        let readable = readable
            .chain(self.listener.iter().map(AsFd::as_fd))
            .chain(self.ignored.iter().map(AsFd::as_fd));
        let mut fds: Vec<_> =
            readable.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        if let Some(channel) = &self.channel {
            let out = if self.unsent.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
            fds.push(PollFd::new(channel, PollFlags::IN | out));
        }
        if exit.is_none() && self.outputs.is_empty() {
            wait = wait.min(SHORT_WAIT);
        }
        _ = poll(&mut fds, Timespec::try_from(wait).ok().as_ref());
        let may_have_ended = exit.is_none() || !fds[0].revents().is_empty();
        if !self.unsent.is_empty() {
            self.flush();
        }
        self.drain(sink);
        may_have_ended
    }

    /// Reads what is there now. Messages come first, so that the output before them is included.
    pub(super) fn drain(&mut self, sink: &mut dyn Sink) {
        self.accept();
        let Self { outputs, channel, ignored, received, line_end, buffer, .. } = self;
        ignored.retain_mut(|stream| read_available(stream, buffer, |_| ()));
        channel.take_if(|channel| {
            !read_available(channel, buffer, |bytes| {
                let newline = || Some(received.len() + memchr::memchr(b'\n', bytes)?);
                *line_end = line_end.or_else(newline);
                received.extend_from_slice(bytes);
            })
        });
        outputs.retain_mut(|(stream, pipe)| {
            read_available(pipe, buffer, |bytes| sink.take(*stream, bytes))
        });
    }

    /// Reads what a process that has ended left behind. A connection holds more than a pipe.
    pub(super) fn drain_last(&mut self, sink: &mut dyn Sink) {
        let started = Instant::now();
        self.drain(sink);
        while self.is_connected && self.channel.is_some() && started.elapsed() < LAST_LINES {
            self.pump(None, SHORT_WAIT, sink);
        }
    }

    fn accept(&mut self) {
        while let Some(Ok((stream, _))) = self.listener.as_ref().map(TcpListener::accept) {
            _ = stream.set_nonblocking(true);
            if std::mem::replace(&mut self.is_connected, true) {
                self.ignored.push(stream);
            } else {
                // It is only read, which is the same for any socket.
                self.channel = Some(OwnedFd::from(stream).into());
            }
        }
    }

    /// Keeps reading for background processes, which a closed pipe would kill.
    pub(super) fn discard_in_background(&mut self) {
        for (_, mut pipe) in self.outputs.drain(..) {
            _ = ioctl_fionbio(&pipe, false);
            _ = thread::Builder::new().spawn(move || io::copy(&mut pipe, &mut io::sink()));
        }
    }

    fn flush(&mut self) {
        let Some(channel) = &mut self.channel else { return self.unsent.clear() };
        while !self.unsent.is_empty() {
            match channel.write(&self.unsent) {
                Ok(sent) => _ = self.unsent.drain(..sent),
                Err(error) if is_transient(&error) => return,
                Err(_) => self.unsent.clear(),
            }
        }
        if self.closing {
            _ = channel.shutdown(Shutdown::Write);
        }
    }
}

/// Returns whether the source is still open.
fn read_available(source: &mut impl Read, buffer: &mut [u8], mut take: impl FnMut(&[u8])) -> bool {
    for _ in 0..READS_AT_ONCE {
        match source.read(buffer) {
            Ok(0) => return false,
            Ok(length) => take(&buffer[..length]),
            Err(error) => return is_transient(&error),
        }
    }
    true
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
