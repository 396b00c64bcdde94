//! `rocsift init`, `rocsift rules` and `rocsift snapshot`.

use std::path::PathBuf;

use clap::Args;
use rocsift_pipeline::selector::DEFAULT_RULES;

use crate::flags::ProjectFlags;
use crate::print;
use crate::view::progress::Console;

#[derive(Args)]
pub(crate) struct Init {
    /// Print the JSON schema of rocsift.toml, and write nothing
    #[arg(long)]
    schema: bool,
    #[command(flatten)]
    project: ProjectFlags,
}

impl Init {
    pub(crate) fn execute(self) -> anyhow::Result<u8> {
        if self.schema {
            print(|out| out.write_all(rocsift_pipeline::config_schema().as_bytes()))?;
            return Ok(0);
        }
        let console = Console::new();
        let path = rocsift_pipeline::init(&self.project.request(), &|event| console.show(event))?;
        console.note(&format!("Wrote {}", path.display()));
        Ok(0)
    }
}

pub(crate) fn print_rules() -> anyhow::Result<u8> {
    print(|out| out.write_all(DEFAULT_RULES.as_bytes()))?;
    Ok(0)
}

#[derive(Args)]
pub(crate) struct Snapshot {
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    project: ProjectFlags,
}

impl Snapshot {
    pub(crate) fn execute(self) -> anyhow::Result<u8> {
        let console = Console::new();
        rocsift_pipeline::snapshot(&self.project.request(), &self.out, &|event| {
            console.show(event)
        })?;
        console.note(&format!("Wrote {}", self.out.display()));
        Ok(0)
    }
}
