//! Opening a large run's page in Chromium, against an empty page.

use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use xshell::cmd;

use super::measure::{cost, medians};
use super::row::rounded;
use super::{Bench, Row};

const TESTS: &str = "75000";
const QUIET: [&str; 5] = [
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
];

pub(super) fn rows(bench: &Bench<'_>) -> Result<Vec<Row>> {
    let (sh, sample_report) = (bench.sh, bench.example("rocsift-report", "sample_report")?);
    let scratch = bench.scratch()?;
    let _inside = sh.push_dir(scratch.path());
    cost(cmd!(sh, "{sample_report} . {TESTS}"))?;
    sh.write_file("empty.html", "<!doctype html>")?;
    let sandbox = (scratch.path().metadata()?.uid() == 0).then_some("--no-sandbox");
    // A screenshot is taken only once the page is laid out and painted.
    let open = |page: &str| {
        let page = scratch.path().join(page);
        cost(cmd!(
            sh,
            "chromium {QUIET...} {sandbox...} --user-data-dir=profile --screenshot {page}"
        ))
    };
    let [ours, empty] = medians(5, [&|| open("gfx942/report.html"), &|| open("empty.html")])?;
    let extra = ours.wall - empty.wall;
    Ok(vec![Row {
        work: format!("Open the page of {TESTS} tests in Chromium"),
        ours: format!("{} s", rounded(ours.wall)),
        peer: format!("an empty page: {} s", rounded(empty.wall)),
        result: format!("{} s more", rounded(extra)),
        target: "under 2 s more",
        met: extra < 2.0,
    }])
}
