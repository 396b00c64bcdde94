//! Supervised processes.

use std::time::Duration;

use rocsift_runner::{Cancel, End, Fault, Launch, Log, Reply};

fn sh(script: &str) -> Launch {
    Launch::new("sh").args(["-c", script])
}

#[test]
fn a_channel_carries_lines_and_output_comes_before_them() {
    let script = "while read -r x; do echo out $x; echo re $x >&0; done; exit 4";
    let mut process = sh(script).channel().start(&Cancel::default()).unwrap();
    let mut log = Log::default();
    process.send("a");
    assert_eq!(process.receive(None, &mut log).unwrap(), Reply::Line(b"re a".to_vec()));
    assert_eq!(log.ending(), "out a\n");
    assert_eq!(process.wait(None, &mut log).unwrap(), End::Exited(4));
}

#[test]
fn an_endless_writer_is_stopped_at_the_limit() {
    let limit = Duration::from_millis(100);
    let mut process = Launch::new("yes").start(&Cancel::default()).unwrap();
    assert_eq!(process.wait(Some(limit), &mut Log::default()).unwrap(), End::TimedOut(limit));
}

#[test]
fn a_long_log_keeps_both_ends_and_a_fault_from_the_middle() {
    let filler = "head -c 5000000 /dev/zero";
    let script = format!("echo first; {filler}; echo reason :GPU Hang >&2; {filler}; echo last");
    let mut log = Log::default();
    sh(&script).start(&Cancel::default()).unwrap().wait(None, &mut log).unwrap();
    let kept = log.to_bytes();
    assert!(kept.starts_with(b"first\n") && kept.ends_with(b"last\n") && kept.len() < 2 << 20);
    assert_eq!(log.fault(), Some(Fault::GpuHang));
}
