//! Lists what changed in the repository around the current folder.
//!
//! `changed_files [BASE [HEAD]]`
#![expect(clippy::print_stdout, clippy::print_stderr, reason = "an example")]

use std::env;
use std::process::ExitCode;

use rocsift_change::{Error, Query, Repository};

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::from(2)
}

fn run() -> Result<(), Error> {
    let repository = Repository::discover(".".as_ref())?;
    let mut query = Query::new(match env::args().nth(1) {
        Some(base) => base,
        None => {
            let base = repository.default_base(&|name| env::var(name).ok())?;
            eprintln!("base: {} ({})", base.reference, base.origin);
            base.reference
        }
    });
    query.head = env::args().nth(2);
    let change = repository.change(&query)?;
    for file in &change.files {
        println!("{:<12} {}", file.kind, file.path.display());
    }
    if let Some(doubt) = &change.doubt {
        eprintln!("the list may be incomplete: {doubt}");
    }
    Ok(())
}
