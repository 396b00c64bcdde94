//! Makes a scan, walking only the jobs that the cache cannot answer.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::Scan;
use crate::cache::{self, Changes};
use crate::index::Index;
use crate::layout::Layout;
use crate::plan::{Job, Plan};
use crate::record::{Record, Walk};
use crate::tree::Tree;
use crate::{Options, Unit, walk};

const COMPILERS: &str = "compilers.bin";
const RECORD: &str = "includes.bin";

impl Scan {
    /// Scans the units, in parallel. Each distinct compiler is run once to learn its macros.
    ///
    /// Nothing fails: what is not understood widens the answers and adds to [`Scan::warnings`].
    pub fn new(units: &[Unit], options: &Options) -> Scan {
        let layout = Arc::new(Layout::new(options));
        let folder = options.cache_dir.as_deref();
        let ((plan, unsaved), (mut record, mut index, changes)) =
            rayon::join(|| plan(units, &layout, folder), || recall(&layout, folder));
        let Plan { jobs, targets, mut warnings, .. } = plan;
        warnings.extend(unsaved);

        let tree = OnceLock::new();
        let same_jobs = jobs.iter().map(|job| job.key).eq(record.walks.iter().map(|walk| walk.key));
        let complete = same_jobs && !changes.stale.contains(&true);
        if !complete {
            let tree = tree.get_or_init(|| Tree::new(layout.clone(), &record));
            record.walks =
                walk_stale(tree, &jobs, std::mem::take(&mut record.walks), &changes.stale);
            tree.update(&mut record);
        }
        record.pending.clone_from(&layout.pending);
        let save = || {
            folder
                .filter(|_| changes.any || !complete)
                .and_then(|it| save(it, RECORD, &(&layout.roots, &record)))
        };
        let (unsaved, ()) = rayon::join(save, || {
            if !complete || changes.any {
                index = Index::new(&record);
            }
        });
        warnings.extend(unsaved);
        warnings.dedup();

        for file in layout.pending.iter().filter_map(|file| index.file(file)) {
            record.files[file as usize].stamp = None;
        }
        let in_project = record.files.iter().map(|file| layout.is_in_project(&file.path)).collect();
        let (reach, cache_dir) = (OnceLock::new(), options.cache_dir.clone());
        let mut scan = Scan {
            layout,
            cache_dir,
            jobs,
            targets,
            record,
            index,
            in_project,
            warnings,
            reach,
            tree,
        };
        scan.warnings.extend(scan.gap_warnings());
        scan
    }
}

fn plan(units: &[Unit], layout: &Layout, folder: Option<&Path>) -> (Plan, Option<String>) {
    let mut remembered = cache::store(folder, COMPILERS).load().unwrap_or_default();
    let plan = Plan::new(units, &layout.links, &mut remembered);
    let unsaved = folder.filter(|_| plan.asked).and_then(|it| save(it, COMPILERS, &remembered));
    (plan, unsaved)
}

/// The last scan's record, or an empty one, checked against the disk.
fn recall(layout: &Layout, folder: Option<&Path>) -> (Record, Index, Changes) {
    let stored: Option<(Vec<Vec<u8>>, Record)> = cache::store(folder, RECORD).load();
    let usable = stored
        .filter(|(roots, record)| *roots == layout.roots && !cache::is_mostly_garbage(record));
    let mut record = match usable {
        Some((_, record)) => record,
        None => Record { pending: layout.pending.clone(), ..Record::default() },
    };
    let index = Index::new(&record);
    let changes = cache::refresh(&mut record, &index, layout);
    (record, index, changes)
}

/// A walk for each job: the old one where that still holds.
fn walk_stale(tree: &Tree, jobs: &[Job], old: Vec<Walk>, stale: &[bool]) -> Vec<Walk> {
    let holding = old.into_iter().zip(stale).filter(|(_, stale)| !**stale);
    let mut holding: FxHashMap<_, _> = holding.map(|(walk, _)| (walk.key, walk)).collect();
    let kept: Vec<Option<Walk>> = jobs.iter().map(|job| holding.remove(&job.key)).collect();
    let left: Vec<&Job> =
        jobs.iter().zip(&kept).filter(|(_, walk)| walk.is_none()).map(|(job, _)| job).collect();
    let mut fresh = walk::for_each(tree, &left, |walker, job| walker.walk(job)).into_iter();
    kept.into_iter().filter_map(|walk| walk.or_else(|| fresh.next())).collect()
}

/// Returns a warning if it fails.
fn save(folder: &Path, name: &str, value: &impl serde::Serialize) -> Option<String> {
    let error = cache::store(Some(folder), name).save(value).err()?;
    Some(format!(
        "cannot keep the include scan in {} ({error}), so the next one starts afresh",
        folder.display()
    ))
}
