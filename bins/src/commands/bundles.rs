//! `rocsift merge` and `rocsift upload`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use rocsift_pipeline::report::{self, plain};

use crate::view::progress::Console;
use crate::{print, view};

#[derive(Args)]
pub(crate) struct Merge {
    /// The bundles, or folders that hold them
    #[arg(value_name = "DIR", required = true)]
    bundles: Vec<PathBuf>,
    /// The folder for the merged bundle
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// A lane that must be among them (repeatable)
    #[arg(long, value_name = "LANE")]
    expect: Vec<String>,
    /// A lane whose failures are shown but leave the verdict green (repeatable)
    #[arg(long, value_name = "LANE")]
    non_blocking: Vec<String>,
}

impl Merge {
    pub(crate) fn execute(self) -> anyhow::Result<u8> {
        let mut merge = report::Merge::default();
        merge.expected = self.expect;
        merge.non_blocking = self.non_blocking;
        let merged = merge.write(&self.bundles, &self.out)?;
        view::results::publish(&merged, &self.out, "in any lane")?;
        Ok(merged.verdict.exit_status())
    }
}

#[derive(Args)]
pub(crate) struct Upload {
    /// The bundle
    #[arg(value_name = "DIR")]
    bundle: PathBuf,
    /// s3://BUCKET/PREFIX, or a folder
    destination: String,
    /// The path below the destination, such as {ref}/{run}/{arch} [default: the layout's]
    #[arg(long, value_name = "TEMPLATE")]
    key: Option<String>,
    /// Which objects to write
    #[arg(long, value_enum, default_value = "bundle")]
    layout: Layout,
    /// The address of an S3-compatible store [default: AWS_ENDPOINT_URL]
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// How often to repeat a request that failed
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Layout {
    /// The reports as they are, and logs.tar.gz
    Bundle,
    /// What JAX's database loads
    Jax,
}

impl Upload {
    pub(crate) fn execute(self) -> anyhow::Result<u8> {
        let mut upload = report::Upload::new(self.destination);
        upload.key = self.key;
        upload.endpoint = self.endpoint;
        upload.retries = self.retries.unwrap_or(upload.retries);
        upload.layout = match self.layout {
            Layout::Bundle => report::Layout::Bundle,
            Layout::Jax => report::Layout::Jax,
        };
        let uploaded = upload.send(&self.bundle).map_err(rocsift_pipeline::Error::from)?;
        Console::new().note(&format!(
            "Uploaded {} objects, {} bytes",
            uploaded.objects.len(),
            uploaded.bytes
        ));
        print(|out| writeln!(out, "{}", plain(&uploaded.location)))?;
        Ok(0)
    }
}
