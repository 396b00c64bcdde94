//! What a command costs.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;
use xshell::Cmd;

use super::row::rounded;

pub(super) const MEGABYTE: f64 = 1e6;

/// Seconds, and megabytes.
#[derive(Clone, Copy)]
pub(super) struct Cost {
    /// User and system time, with that of the processes that the command waited for.
    pub cpu: f64,
    pub wall: f64,
    /// The peak of the largest of those processes.
    pub memory: f64,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cpu, wall) = (rounded(self.cpu), rounded(self.wall));
        write!(f, "{cpu} s CPU, {wall} s, {:.0} MB", self.memory)
    }
}

/// Runs a command that must succeed.
pub(super) fn cost(command: Cmd<'_>) -> Result<Cost> {
    Ok(watch(command, true, |_| ())?.0)
}

/// For a command that is expected to do only part of its work.
pub(super) fn cost_despite_errors(command: Cmd<'_>) -> Result<Cost> {
    Ok(watch(command, false, |_| ())?.0)
}

/// Like [`cost`], but the memory is the command's own, without that of the programs it runs.
pub(super) fn own_cost(command: Cmd<'_>) -> Result<Cost> {
    let peak = |id: u32| -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / MEGABYTE)
    };
    let (cost, peaks) = watch(command, true, peak)?;
    let memory = peaks.into_iter().flatten().reduce(f64::max).context("/proc gave no memory")?;
    Ok(Cost { memory, ..cost })
}

/// Runs the trials in turn, `rounds` times, and gives each one's median.
pub(super) fn medians<const N: usize>(
    rounds: usize,
    trials: [&dyn Fn() -> Result<Cost>; N],
) -> Result<[Cost; N]> {
    let mut costs = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (trial, costs) in trials.iter().zip(&mut costs) {
            costs.push(trial()?);
        }
    }
    Ok(costs.map(|costs| {
        let median = |part: fn(&Cost) -> f64| {
            let mut values: Vec<_> = costs.iter().map(part).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        Cost {
            cpu: median(|it| it.cpu),
            wall: median(|it| it.wall),
            memory: median(|it| it.memory),
        }
    }))
}

/// Also calls `sample` with the process's id, 20 times a second.
fn watch<T: Send>(
    command: Cmd<'_>,
    must_succeed: bool,
    sample: fn(u32) -> T,
) -> Result<(Cost, Vec<T>)> {
    let (shown, mut messages) = (command.to_string(), tempfile::tempfile()?);
    let mut command = Command::from(command);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(messages.try_clone()?);
    let start = Instant::now();
    let child = command.spawn().with_context(|| format!("cannot run `{shown}`"))?;
    let (id, (running, ended)) = (child.id(), mpsc::channel::<()>());
    let (used, wall, samples) = thread::scope(|scope| {
        let sampler = scope.spawn(move || {
            let is_running =
                || ended.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout);
            std::iter::from_fn(|| is_running().then(|| sample(id))).collect()
        });
        let (used, wall) = (child.wait4(), start.elapsed().as_secs_f64());
        drop(running);
        (used, wall, sampler.join().expect("sampling does not panic"))
    });
    let wait4::ResUse { status, rusage } = used?;
    let mut said = Vec::new();
    messages.rewind()?;
    messages.take(4000).read_to_end(&mut said)?;
    let said = String::from_utf8_lossy(&said);
    ensure!(status.success() || !must_succeed, "`{shown}` ended with {status}\n{said}");
    let cpu = (rusage.utime + rusage.stime).as_secs_f64();
    Ok((Cost { cpu, wall, memory: rusage.maxrss as f64 / MEGABYTE }, samples))
}
