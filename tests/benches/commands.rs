//! Times every command of `rsm` and every call of the HTTP API, on two simulated fabrics.
//!
//! ```text
//! cargo bench -p rsm-tests --bench commands [-- SMALL LARGE]
//! ```
//!
//! Each fabric is an `ft3` spec of at least 128 hosts.

use std::fs;
use std::io::BufRead;
use std::process::Command;
use std::time::Instant;

use rsm_tests::{Run, Served, Web, build_dir, rsm};

const FABRICS: [&str; 2] = ["ft3:10,cut=0.01", "ft3:22,cut=0.002"];
const RUNS: usize = 5;

/// A command, and the call that does the same. Each leaves the fabric as the next one needs it.
const ASKED: &[(&str, &str)] = &[
    ("status", "GET status"),
    ("doctor", "GET doctor"),
    ("topology", "GET topology"),
    ("topology --compare dump", ""),
    ("show h7", "GET show?name=h7"),
    ("show h[0-63]", "GET show?name=h[0-63]"),
    ("history", ""),
    ("ctl trace h0 h99", "GET trace?from=h0&to=h99"),
    ("ctl url", "GET url"),
    ("ctl log-level info", "POST log_level?level=info"),
    ("ctl dismiss", "POST dismiss"),
    (
        "ctl counters errors",
        r#"POST service?name=counters&words=["errors"]"#,
    ),
    ("ctl expect", "POST expect"),
    ("ctl reload", "POST reload"),
    (
        "ctl drain core0_1 --dry-run",
        "POST drain?name=core0_1&dry_run=true",
    ),
    ("ctl drain core0_1", "POST drain?name=core0_1"),
    ("ctl undrain core0_1", "POST undrain?name=core0_1"),
    ("ctl reroute", "POST reroute"),
    (
        "job add ring h[0-63]",
        r#"POST add_job?name=ring&traffic={"hosts":{"hostlist":"h[0-63]","pattern":"ring"}}"#,
    ),
    ("job list", "GET jobs"),
    ("job replan", "POST replan_jobs"),
    ("job remove ring", "POST remove_job?name=ring"),
    (
        "partition add blue h[1-64]",
        r#"POST add_partition?partition=blue&hosts=["h[1-64]"]"#,
    ),
    ("partition list", "GET partitions"),
    ("partition show blue", "GET partition?name=blue"),
    ("partition reach h1 h2", "GET reach?from=h1&to=h2"),
    (
        "partition remove blue",
        "POST remove_partition?partition=blue",
    ),
    ("", "POST simulate?command=status"),
    ("", "GET events"),
    ("", "GET openapi.json"),
    ("", "GET /metrics"),
    (
        "",
        r#"POST /ufmRest/resources/pkeys {"pkey":"0x22","guids":["0000000000100003"]}"#,
    ),
    ("", "GET /ufmRest/resources/pkeys?guids_data=true"),
    ("", "DELETE /ufmRest/resources/pkeys/0x22"),
    ("", "GET /ufmRest/resources/ports"),
];
/// Apart, since the tables are read back long after it.
const SWEEP: &[(&str, &str)] = &[("ctl sweep", "POST sweep")];
const WITH_STANDBY: &[(&str, &str)] = &[
    ("ctl handover", "POST handover"),
    ("ctl takeover", "POST takeover"),
];
/// These need no manager.
const ALONE: &[&str] = &[
    "--sim FABRIC --once",
    "--socket sim --node h9 --dry-run",
    "route FABRIC",
    "route FABRIC --svg picture",
    "doctor dump",
    "decode capture",
    "exec --socket sim -- ibnetdiscover",
    "sim --socket sim --do status",
    "ports --socket sim",
    "check -P partitions",
    "plugins",
    "completions bash",
    "man",
];

/// The milliseconds of each run, by what was run.
#[derive(Default)]
struct Times(Vec<(&'static str, Vec<f64>)>);

impl Times {
    fn take(&mut self, name: &'static str, work: impl FnOnce()) {
        let start = Instant::now();
        work();
        let time = start.elapsed().as_secs_f64() * 1e3;
        eprintln!("{time:9.1} ms  {name}");
        match self.0.iter_mut().find(|row| row.0 == name) {
            Some(row) => row.1.push(time),
            None => self.0.push((name, vec![time])),
        }
    }

    fn command(&mut self, name: &'static str, command: &mut Command) {
        self.take(name, || {
            let output = command.output().unwrap();
            // The doctor finds the cables that are cut.
            let found = name.starts_with("doctor") && output.status.code() == Some(1);
            assert!(output.status.success() || found, "{name}: {output:?}");
        });
    }

    fn call(&mut self, name: &'static str, web: &Web) {
        let mut words = name.split(' ');
        let [method, path, body] = [(); 3].map(|()| words.next().unwrap_or_default());
        let root = if path.starts_with('/') {
            ""
        } else {
            "/api/v1/"
        };
        let request = format!("{method} {root}{}", path.replace('"', "%22"));
        self.take(name, || {
            let mut answer = web.send(&request, &[&web.bearer()], body).lines();
            let status = answer.next().unwrap().unwrap();
            // A stream has no end, so its first event counts.
            let rest = answer.map(Result::unwrap);
            let mut rest = rest.take_while(|line| !line.starts_with("data: "));
            assert!(status.contains(" 200 "), "{name}: {:?}", rest.last());
            rest.by_ref().for_each(drop);
        });
    }

    fn median(&self, name: &str) -> String {
        let Some((_, times)) = self.0.iter().find(|row| row.0 == name) else {
            return String::new();
        };
        let mut times = times.clone();
        times.sort_by(f64::total_cmp);
        let median = times[times.len() / 2];
        format!("{median:.*}", usize::from(median < 10.0))
    }
}

fn measure(spec: &str) -> Times {
    let (fabric, mut times) = (Served::new(spec), Times::default());
    let folder = fabric.folder();
    let policy = "Default=0x7fff, ipoib : ALL=limited, SELF=full;";
    fs::write(folder.join("partitions"), policy).unwrap();
    let manager = |node: &str, priority: &str| {
        let mut command = fabric.rsm(node);
        command.args(["-P", "partitions", "-p", priority]);
        command.current_dir(folder).env("OSM_CACHE_DIR", node);
        Web::start(&mut command)
    };
    let mut web = manager("h0", "9");
    web.manager.wait_role("master");
    fs::write(folder.join("dump"), web.manager.ask("topology").succeeds()).unwrap();
    rsm_tests::wait_until("a round of counters", || {
        let status = web.manager.ask("ctl counters status --json").succeeds();
        !status.contains(r#""rounds":0"#)
    });

    let mut ask = |rows: &[(&'static str, &'static str)], settle: &dyn Fn()| {
        for _ in 0..RUNS {
            for (words, _) in rows.iter().filter(|row| !row.0.is_empty()) {
                settle();
                times.command(words, web.manager.ask(words).current_dir(folder));
            }
            for (_, call) in rows.iter().filter(|row| !row.1.is_empty()) {
                settle();
                times.call(call, &web);
            }
        }
    };
    ask(ASKED, &|| ());
    ask(SWEEP, &|| ());
    let standby = manager("h99", "1");
    ask(WITH_STANDBY, &|| {
        rsm_tests::wait_until("a master at rest, and a standby", || {
            let mut both = [&web, &standby].map(|it| (it.manager.status(), it));
            both.sort_by_key(|it| it.0["role"] != "master");
            both[0].0["other_managers"][0]["role"] != "discovering"
                && both[0].0["other_managers"][0].is_object()
                && both[1].0["role"] != "discovering"
                && both[0].1.manager.ask("ctl reload").run().status.success()
        });
    });
    drop((standby, web));

    let capture = ["--sim", spec, "--once", "--capture", "capture"];
    rsm().args(capture).current_dir(folder).succeeds();
    for name in ALONE.iter().cycle().take(RUNS * ALONE.len()) {
        let words = name.replace("FABRIC", spec);
        times.command(name, rsm().args(words.split(' ')).current_dir(folder));
    }
    times
}

fn main() {
    // Cargo passes this for `cargo bench`, and not for `cargo test --benches`.
    if !std::env::args().any(|word| word == "--bench") {
        return;
    }
    build_dir();
    let mut given = std::env::args().skip(1).filter(|word| word != "--bench");
    let times = FABRICS.map(|spec| measure(&given.next().unwrap_or(spec.into())));
    println!("| `rsm` | Small | Large | HTTP | Small | Large |");
    println!("| --- | ---: | ---: | --- | ---: | ---: |");
    let cells = |name: &str, shown: &str| {
        let [small, large] = times.each_ref().map(|times| times.median(name));
        let quote = if name.is_empty() { "" } else { "`" };
        format!("{quote}{shown}{quote} | {small} | {large}")
    };
    let alone = Vec::from_iter(ALONE.iter().map(|&words| (words, "")));
    for (words, call) in [ASKED, SWEEP, WITH_STANDBY, &alone].concat() {
        let path = call.split(['?', '{']).next().unwrap().trim();
        println!("| {} | {} |", cells(words, words), cells(call, path));
    }
}
