//! A kept extract is used exactly while its file is unchanged.

use std::fs::{self, File};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rocsift_cache::{Stamp, Store};

/// The files' texts, and how many were read.
fn texts(store: &Store, files: &[&Path]) -> (Vec<Option<String>>, usize) {
    let reads = AtomicUsize::new(0);
    let extracts = store.extracts(files, |text| {
        reads.fetch_add(1, Ordering::Relaxed);
        text.to_vec()
    });
    let texts = extracts.into_iter().map(|it| Some(String::from_utf8(it?).unwrap())).collect();
    (texts, reads.into_inner())
}

/// Writes a file, and waits until its stamp can be trusted.
fn write_settled(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
    while !Stamp::holds(Stamp::at(path), path) {
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn only_changed_files_are_read_again() {
    let folder = tempfile::tempdir().unwrap();
    let [a, b, absent] = ["a", "b", "absent"].map(|name| folder.path().join(name));
    write_settled(&a, "one");
    write_settled(&b, "two");
    let (store, files) = (Store::new(Some(folder.path()), "texts", 1), [&*a, &*b, &*absent]);
    let both = |b: &str| vec![Some("one".into()), Some(b.into()), None];
    assert_eq!(texts(&store, &files), (both("two"), 2));
    assert_eq!(texts(&store, &files), (both("two"), 0));

    // The same size and modification time, as `cp -p` leaves them.
    let time = b.metadata().unwrap().modified().unwrap();
    fs::write(&b, "owt").unwrap();
    File::open(&b).unwrap().set_modified(time).unwrap();
    assert_eq!(texts(&store, &files), (both("owt"), 1));

    fs::remove_file(&b).unwrap();
    assert_eq!(texts(&store, &files), (vec![Some("one".into()), None, None], 0));
}

#[test]
fn quick_edits_are_all_seen() {
    let folder = tempfile::tempdir().unwrap();
    let (store, file) = (Store::new(Some(folder.path()), "texts", 1), folder.path().join("a"));
    for round in 100..300 {
        fs::write(&file, round.to_string()).unwrap();
        assert_eq!(texts(&store, &[&file]).0, [Some(round.to_string())]);
    }
}

#[test]
fn a_damaged_store_or_another_format_is_not_used() {
    let folder = tempfile::tempdir().unwrap();
    let store = |format| Store::new(Some(folder.path()), "value", format);
    store(1).save(&"kept").unwrap();
    assert_eq!(store(1).load::<String>().as_deref(), Some("kept"));
    assert_eq!(store(2).load::<String>(), None);

    let whole = fs::read(folder.path().join("value")).unwrap();
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 1;
        for damaged in [&flipped, &whole[..at]] {
            fs::write(folder.path().join("value"), damaged).unwrap();
            assert_eq!(store(1).load::<String>(), None);
        }
    }
}

#[test]
fn a_fifo_is_not_waited_for() {
    let folder = tempfile::tempdir().unwrap();
    let fifo = folder.path().join("fifo");
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    assert_eq!(texts(&Store::new(None, "texts", 1), &[&fifo]), (vec![None], 0));
}
