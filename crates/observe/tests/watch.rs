//! Real programs under the real kernel.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::process::Stdio;

use rocsift_observe::{Doubt, Observer, Trace, Watch};
use rocsift_testkit::{Scratch, available, require};

/// Runs a shell line that must succeed.
fn watch(observer: &Observer, scratch: &Scratch, line: &str) -> (Trace, Watch) {
    let mut command = scratch.command("sh");
    let (mut child, watch) =
        observer.spawn(command.args(["-c", line]).stdout(Stdio::null())).unwrap();
    assert!(child.wait().unwrap().success(), "{line}");
    let trace = watch.take();
    available("seccomp", !matches!(trace.doubt, Some(Doubt::Unwatched(_))));
    (trace, watch)
}

/// Each touched path in the scratch folder, with a letter for each thing that was done to it.
fn touched(observer: &Observer, scratch: &Scratch, trace: &Trace) -> BTreeMap<String, String> {
    let files = observer.files();
    let touched = trace.files.iter().filter_map(|(file, it)| {
        let name = files[file.index()].path.strip_prefix(scratch.root()).ok()?.to_str()?;
        let done = [it.measured, it.reads > 0, it.listed, it.written, it.replaced];
        let letters = "mrlwx".chars().zip(done).filter(|(_, done)| *done).map(|(letter, _)| letter);
        Some((name.to_owned(), letters.collect()))
    });
    touched.collect()
}

/// Holds when each `path=letters` in `expected` does. `path=-` was not touched.
fn check(scratch: &Scratch, line: &str, expected: &str) {
    let observer = Observer::default();
    let (trace, _) = watch(&observer, scratch, line);
    let touched = touched(&observer, scratch, &trace);
    assert_eq!(trace.doubt, None, "{line}");
    for (path, letters) in expected.split_whitespace().map(|it| it.split_once('=').unwrap()) {
        assert_eq!(touched.get(path).map_or("-", String::as_str), letters, "{path} in {touched:?}");
    }
}

fn compile(scratch: &Scratch, flags: &str, source: &str) {
    let headers = "errno fcntl pthread signal sys/stat sys/syscall sys/time unistd";
    let headers: String = headers.split(' ').map(|it| format!("#include <{it}.h>\n")).collect();
    scratch.write("main.c", format!("#define _GNU_SOURCE\n{headers}{source}"));
    scratch.sh(&format!("cc -w {flags} main.c -o main"));
}

#[test]
fn reads_writes_listings_and_misses_are_told_apart() {
    let scratch =
        Scratch::with(&[("a", "1"), ("d/b", "2"), ("old", "3"), ("log", ""), ("idle", "")]);
    let line = "read x < a; echo d/*; test -s d/b; test -e no/such; echo 1 > new; read x < new; \
                echo 1 > old; echo 1 >> log; read x < /proc/self/stat";
    check(&scratch, line, "a=r d=l d/b=m no/such=m new=wx old=wx log=w idle=-");
}

#[test]
fn links_and_working_folders_are_followed() {
    let scratch = Scratch::with(&[("real/deep/a", "1"), ("real/b", "1"), ("b", ""), ("c", "1")]);
    scratch
        .sh("ln -s real/deep link && ln -s a real/deep/last && ln -s loop loop && ln -s gone lost");
    // `link/..` is `real`, and not the folder that holds the link.
    let line = "cat link/last link/../b; cat loop lost; cd real && cat /proc/self/cwd/../c";
    check(&scratch, line, "link= real/deep/last= real/deep/a=r real/b=r b=- loop=r gone=r c=r");
}

#[test]
fn a_static_program_is_seen_in_its_threads_and_at_calls() {
    require!("cc");
    let scratch = Scratch::with(&[("d/a", ""), ("d/b", ""), ("d/c", "")]);
    compile(
        &scratch,
        "-static -pthread",
        r#"int d; void *work(void *_) { openat(d, "a", O_RDONLY); return 0; }
        int main(void) {
          pthread_t t; unsigned long long how[3] = {O_RDONLY};
          d = open("d", O_PATH); pthread_create(&t, 0, work, 0); pthread_join(t, 0);
          syscall(SYS_openat2, d, "b", how, sizeof how);
          fchdir(d); open(0, 0); return access("c", F_OK);
        }"#,
    );
    check(&scratch, "./main", "main=r d/a=r d/b=r d/c=");
}

#[test]
fn the_interpreters_that_the_kernel_opens_count() {
    require!("cc");
    let scratch = Scratch::with(&[]);
    scratch.sh("cp \"$(ldd /bin/sh | grep -o '/[^ ]*/ld-linux[^ ]*')\" loader");
    compile(&scratch, "-Wl,--dynamic-linker=$PWD/loader", "int main(void) { return 0; }");
    scratch.sh("printf '#! %s/main -x\\n' \"$PWD\" > script && chmod +x script");
    check(&scratch, "./script", "script=r main=r loader=r");
}

#[test]
fn a_daemon_is_watched_after_its_parent_has_ended() {
    let (scratch, observer) = (Scratch::with(&[("late", "")]), Observer::default());
    scratch.sh("mkfifo go done");
    let line = "setsid sh -c 'read x < go; cat late; echo > done' &";
    let (_, watch) = watch(&observer, &scratch, line);
    assert!(!watch.is_over());
    scratch.sh("echo > go; read x < done");
    assert_eq!(touched(&observer, &scratch, &watch.take())["late"], "r");
}

#[test]
fn a_hushed_thread_counts_only_for_what_it_reads_or_misses() {
    let scratch = Scratch::with(&[("d/a", ""), ("d/b", "1"), ("e/a", ""), ("f/a", "")]);
    let line = "echo f/*; test -r /proc/rocsift/unlist/$PWD/f; test -r /proc/rocsift/hush; echo d/*; \
                test -s d/a; test -s d/c; read x < d/b; test -r /proc/rocsift/resume; echo e/*";
    check(&scratch, line, "f= d=- d/a=- d/c=m d/b=r e=l");
}

#[test]
fn what_git_reads_for_a_label_is_left_out() {
    require!("git");
    let scratch = Scratch::with(&[("a", ""), ("b", ""), ("c", "")]);
    let line = "git=$(command -v git); test -r /proc/rocsift/label; $git config -f a x.y; cat c; \
                $git config -f b x.y; rmdir '' 2>&-; true";
    check(&scratch, line, "a=- b=r c=r");
    let observer = Observer::default();
    let (trace, _) = watch(&observer, &scratch, line);
    assert!(trace.files.values().all(|touch| !touch.written));
}

#[test]
fn only_a_server_that_a_watched_tree_started_leaves_no_doubt() {
    require!("python3");
    let scratch = Scratch::with(&[]);
    let ours = TcpListener::bind("127.0.0.1:0").unwrap();
    let _also_ours = UnixListener::bind(scratch.path("socket")).unwrap();
    let port = ours.local_addr().unwrap().port();
    let cases = [
        ("s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())", None),
        ("s = socket(AF_UNIX); s.bind('own'); s.listen(); socket(AF_UNIX).connect('own')", None),
        ("socket(AF_UNIX).connect_ex('missing')", None),
        (&format!("create_connection(('127.0.0.1', {port}))"), Some(Doubt::Server(None))),
        ("socket(AF_UNIX).connect('socket')", Some(Doubt::Server(Some(scratch.path("socket"))))),
        // Its own port, but nobody listens there.
        (
            "s = socket(); s.bind(('127.0.0.1', 0)); socket().connect_ex(s.getsockname())",
            Some(Doubt::Network),
        ),
    ];
    for (code, doubt) in cases {
        let line = format!("python3 -S -c \"from socket import *; {code}\"");
        let (trace, _) = watch(&Observer::default(), &scratch, &line);
        assert_eq!(trace.doubt, doubt, "{code}");
    }
}

#[test]
fn another_machine_and_a_ring_are_doubts() {
    require!("cc");
    let scratch = Scratch::with(&[]);
    // The descriptor is no socket, so nothing is sent anywhere.
    let remote = "char to[16] = {2, 0, 0, 80, 192, 0, 2, 1}; syscall(SYS_connect, -1, to, 16);";
    let ring = "syscall(SYS_io_uring_setup, 0, 0);";
    for (code, doubt) in [(remote, Doubt::Network), (ring, Doubt::Call("io_uring"))] {
        compile(&scratch, "", &format!("int main(void) {{ {code} return 0; }}"));
        let (trace, _) = watch(&Observer::default(), &scratch, "./main");
        assert_eq!(trace.doubt, Some(doubt));
    }
}

#[test]
fn a_call_that_fails_because_it_waited_for_us_is_noticed() {
    require!("cc");
    let scratch = Scratch::with(&[]);
    compile(
        &scratch,
        "",
        r#"void tick(int _) {}
        int main(void) {
          struct sigaction action = {tick}; struct itimerval often = {{0, 50}, {0, 50}}, never = {0};
          sigaction(SIGALRM, &action, 0); setitimer(ITIMER_REAL, &often, 0);
          for (int i = 0; i < 100000 && errno != EINTR; i++) access("main.c", F_OK);
          int was_interrupted = errno == EINTR;
          setitimer(ITIMER_REAL, &never, 0);
          if (was_interrupted) creat("interrupted", 0644);
          return 0;
        }"#,
    );
    let (_, disturbed) = watch(&Observer::default(), &scratch, "./main");
    assert!(disturbed.take_disturbance().is_some() || !scratch.path("interrupted").exists());
    let (_, calm) = watch(&Observer::default(), &scratch, "exec cat main.c");
    assert_eq!(calm.take_disturbance(), None);
}
