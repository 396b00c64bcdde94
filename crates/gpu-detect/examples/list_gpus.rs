//! Prints this machine's GPUs as JSON, and whether some programs can run on them.
//!
//! `list_gpus [--from SAVED_ROCMINFO_OUTPUT] [PROGRAM...]`
#![expect(clippy::print_stdout, clippy::print_stderr, reason = "an example")]

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use rocsift_gpu_detect::{DeviceCode, Probe, device_code};

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::from(3)
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args_os().skip(1).peekable();
    let machine = match arguments.next_if_eq("--from").and_then(|_| arguments.next()) {
        Some(saved) => Probe::new().parse(&fs::read(saved)?)?,
        None => Probe::new().run()?,
    };
    println!("{}", serde_json::to_string_pretty(&machine)?);
    for program in arguments.map(PathBuf::from) {
        let fits = |code| machine.gpus.iter().any(|gpu| gpu.can_run(code));
        let verdict = match &device_code(&program)? {
            DeviceCode::None => "needs no GPU",
            DeviceCode::Unknown => "needs a GPU of an unknown kind",
            DeviceCode::Targets(targets) if targets.iter().any(fits) => "can run here",
            DeviceCode::Targets(_) => "needs another GPU",
        };
        println!("{} {verdict}", program.display());
    }
    Ok(())
}
