//! Runs a program that may hang inside the kernel, where no signal reaches it.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

/// A machine with 64 partitions prints about 300 KB.
const OUTPUT_LIMIT: u64 = 32 << 20;
/// How long a pipe may stay open and silent after the exit: a wrapper's daemon may hold it.
const PIPE_GRACE: Duration = Duration::from_secs(2);

/// The program's output, or `None` if it outlasted `limit`.
pub(super) fn run(mut command: Command, limit: Duration) -> io::Result<Option<Output>> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut child = command.spawn()?;
    let (stdout, stderr) = (child.stdout.take().map(drain), child.stderr.take().map(drain));
    let Some(status) = wait(&mut child, limit)? else {
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        // It may never die, so another thread waits for it.
        thread::spawn(move || child.wait());
        return Ok(None);
    };
    let collect = |chunks: Receiver<Vec<u8>>| {
        std::iter::from_fn(|| chunks.recv_timeout(PIPE_GRACE).ok()).flatten().collect()
    };
    let [stdout, stderr] = [stdout, stderr].map(|pipe| pipe.map(collect).unwrap_or_default());
    Ok(Some(Output { status, stdout, stderr }))
}

fn wait(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    loop {
        let status = child.try_wait()?;
        if status.is_some() || start.elapsed() >= limit {
            return Ok(status);
        }
        thread::sleep(Duration::from_millis(2));
    }
}

fn drain(pipe: impl Read + Send + 'static) -> Receiver<Vec<u8>> {
    let (sender, chunks) = mpsc::channel();
    thread::spawn(move || {
        let (mut pipe, mut buffer) = (pipe.take(OUTPUT_LIMIT), [0; 1 << 14]);
        loop {
            match pipe.read(&mut buffer) {
                Ok(length @ 1..) if sender.send(buffer[..length].to_vec()).is_ok() => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => break,
            }
        }
    });
    chunks
}
