//! `cargo xtask dist`: a tarball, a wheel and the crates, in target/dist.

mod check;
mod embed;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::{build_release, target_dir, tools, workspace};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const PROGRAMS: [&str; 2] = ["rocsift", "dependency-parser"];

/// Where each shell looks for completions, below `share`.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "bash-completion/completions/rocsift"),
    ("fish", "fish/vendor_completions.d/rocsift.fish"),
    ("zsh", "zsh/site-functions/_rocsift"),
];

struct Artifacts {
    tarball: PathBuf,
    wheel: PathBuf,
    crates: Vec<PathBuf>,
}

/// With `check`, also installs rocsift in every way and tries it.
pub(crate) fn run(sh: &Shell, check: bool) -> Result<ExitCode> {
    sh.change_dir(workspace());
    let out = target_dir().join("dist");
    sh.set_var("CARGO_TARGET_DIR", target_dir());
    sh.remove_path(&out)?;
    sh.create_dir(&out)?;

    let stage = sh.create_temp_dir()?;
    let prefix = stage.path().join(format!("rocsift-{VERSION}-{}-linux", std::env::consts::ARCH));
    fill_prefix(sh, &prefix)?;
    let artifacts = Artifacts {
        tarball: tarball(sh, &prefix, &out)?,
        wheel: wheel(sh, &prefix, &out)?,
        crates: crates(sh, &out)?,
    };
    eprintln!("Wrote {}", out.display());
    if check {
        check::all(sh, &artifacts)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Lays the files out as in /usr/local.
fn fill_prefix(sh: &Shell, prefix: &Path) -> Result<()> {
    let (built, bin) = (build_release(sh)?, sh.create_dir(prefix.join("bin"))?);
    for program in PROGRAMS {
        sh.copy_file(built.join(program), &bin)?;
    }
    let share = prefix.join("share");
    for (shell, file) in COMPLETIONS {
        let script = cmd!(sh, "{bin}/rocsift completions {shell}").output()?.stdout;
        sh.write_file(share.join(file), script)?;
    }
    cmd!(sh, "{bin}/rocsift man {share}/man/man1").run()?;
    let doc = sh.create_dir(share.join("doc/rocsift"))?;
    cmd!(sh, "cp -R LICENSE-APACHE LICENSE-MIT docs {doc}").run()?;
    Ok(())
}

fn tarball(sh: &Shell, prefix: &Path, out: &Path) -> Result<PathBuf> {
    let name = prefix.file_name().context("the prefix has a name")?;
    let path = out.join(name).with_added_extension("tar.gz");
    let neutral = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=go=rX"];
    cmd!(sh, "tar -czf {path} {neutral...} -C {prefix}/.. {name}").run()?;
    Ok(path)
}

fn wheel(sh: &Shell, prefix: &Path, out: &Path) -> Result<PathBuf> {
    let bin = tools::install(sh, "maturin", &["maturin>=1.9,<2"])?;
    // maturin packs this folder if it is beside pyproject.toml, and pip unpacks it into the prefix.
    let extras = workspace().join("rocsift.data");
    sh.remove_path(&extras)?;
    let data = sh.create_dir(extras.join("data"))?;
    cmd!(sh, "cp -R {prefix}/share {data}").run()?;
    let built = cmd!(sh, "{bin}/maturin build --release --out {out}").run();
    sh.remove_path(&extras)?;
    built?;
    files_of_type(sh, out, "whl")?.pop().context("maturin wrote no wheel")
}

fn crates(sh: &Shell, out: &Path) -> Result<Vec<PathBuf>> {
    let packages = target_dir().join("package");
    sh.remove_path(&packages)?;
    // `--check` builds them, in less time than Cargo's own verification takes.
    let unpublished = ["--exclude=xtask", "--exclude=rocsift-testkit"];
    cmd!(
        sh,
        "cargo package --quiet --locked --allow-dirty --no-verify --workspace {unpublished...}"
    )
    .run()?;
    let folder = sh.create_dir(out.join("crates"))?;
    for package in files_of_type(sh, &packages, "crate")? {
        sh.copy_file(package, &folder)?;
    }
    files_of_type(sh, &folder, "crate")
}

fn files_of_type(sh: &Shell, dir: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = sh.read_dir(dir)?;
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    Ok(files)
}
