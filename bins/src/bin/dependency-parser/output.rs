//! Answers go to standard output, and everything else to standard error.

use std::io::{self, Write};

use rocsift_pipeline::Progress;
use rocsift_pipeline::report::{plain, plain_lines};

/// Prints an answer. A reader that has seen enough, as `head` has, is no error.
pub(crate) fn print(lines: impl IntoIterator<Item = String>) -> anyhow::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    let written = lines.into_iter().try_for_each(|line| writeln!(out, "{}", plain(&line)));
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write the output: {error}")
        }
        _ => Ok(()),
    }
}

pub(crate) fn remark(kind: &str, what: &str) {
    _ = writeln!(io::stderr(), "{kind}{}", plain_lines(what));
}

pub(crate) fn progress(progress: Progress<'_>) {
    match progress {
        Progress::Stage(what) => remark("", what),
        Progress::Warning(what) => remark("warning: ", what),
        _ => {}
    }
}
