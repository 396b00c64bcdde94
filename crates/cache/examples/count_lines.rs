//! Counts the lines of files, and reads only those that changed since its last run.
//!
//! `cargo run --example count_lines -- CACHE_FOLDER FILE...`

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rocsift_cache::Store;

fn main() -> io::Result<()> {
    let paths: Vec<PathBuf> = env::args_os().skip(1).map(Into::into).collect();
    let Some((folder, files)) = paths.split_first() else {
        return Err(io::Error::other("usage: count_lines CACHE_FOLDER FILE..."));
    };
    let files: Vec<&Path> = files.iter().map(PathBuf::as_path).collect();

    let count = |text: &[u8]| text.iter().filter(|&&byte| byte == b'\n').count().to_string().into();
    let counts = Store::new(Some(folder), "lines.bin", 1).extracts(&files, count);
    for (file, count) in files.iter().zip(counts) {
        let count = String::from_utf8_lossy(count.as_deref().unwrap_or(b"no"));
        writeln!(io::stdout(), "{}: {count} lines", file.display())?;
    }
    Ok(())
}
