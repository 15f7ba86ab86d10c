//! `/api/v1`.

use rsm_tests::{Run, Served, Web, rsm};
use serde_json::{Value, json};

fn master() -> Web {
    let mut web = Web::start(rsm().args(["--sim", "ft2:4"]));
    web.manager.wait_role("master");
    web
}

#[test]
fn answers_are_what_the_command_line_prints() {
    let web = master();
    web.call(
        "POST /api/v1/add_job",
        r#"{"name": "7", "traffic": {"hosts": {"hostlist": "h[0-3]", "pattern": "ring"}}}"#,
    )
    .json();
    for (request, words) in [
        ("GET /api/v1/topology", "topology"),
        ("GET /api/v1/doctor", "doctor"),
        ("GET /api/v1/trace?from=1&to=h%37", "ctl trace 1 h7"),
        ("GET /api/v1/jobs", "job list"),
        (
            "POST /api/v1/drain?name=spine0&dry_run=true",
            "ctl drain spine0 --dry-run",
        ),
    ] {
        let printed = web.manager.ask(&format!("{words} --json")).succeeds();
        let mut both = [
            web.call(request, "").json(),
            serde_json::from_str(&printed).unwrap(),
        ];
        // Each has the time at which it was asked.
        both.iter_mut()
            .for_each(|answer: &mut Value| answer["drains"] = Value::Null);
        assert_eq!(both[0], both[1], "{request}");
    }
}

#[test]
fn a_wrong_request_changes_nothing_and_names_its_cause() {
    let web = master();
    for (request, body, status, cause) in [
        (
            "POST /api/v1/drain",
            r#"{"name": "spine0", "dryrun": true}"#,
            400,
            "no field `dryrun`",
        ),
        (
            "POST /api/v1/drain?dry_run=false",
            r#"{"name": "spine0", "dry_run": true}"#,
            400,
            "twice",
        ),
        (
            "POST /api/v1/drain?name=spine0&dry_run=yes",
            "",
            400,
            "expected a boolean",
        ),
        ("POST /api/v1/drain", "", 400, "missing field `name`"),
        ("POST /api/v1/drain", "name=spine0", 400, "no JSON object"),
        ("POST /api/v1/drain", r#"{"name": "spin0"}"#, 400, "spine0"),
        (
            "POST /api/v1/drain",
            r#"{"name": "leaf1"}"#,
            409,
            "would_cut_off",
        ),
        ("GET /api/v1/drain?name=spine0", "", 405, "POST"),
        ("GET /api/v1/drains", "", 404, "openapi.json"),
        ("GET /api/v1/events?after=soon", "", 400, "sequence number"),
        (
            "POST /api/v1/simulate",
            r#"{"command": "quit"}"#,
            400,
            "ends only",
        ),
    ] {
        let answer = web.call(request, body);
        assert!(
            answer.status == status && answer.body.contains(cause),
            "{request} {body}: {answer:?}"
        );
    }
    assert_eq!(
        web.call("GET /api/v1/status", "").json()["drains"],
        json!([])
    );
}

#[test]
fn events_resume_after_their_number() {
    let fabric = Served::new("ft2:4");
    let mut web = Web::start(&mut fabric.rsm("h0"));
    web.manager.wait_role("master");
    let mut events = web.follow("/api/v1/events", &[]);
    assert_eq!(events.next().unwrap()["event"], "following");
    web.call("POST /api/v1/simulate", r#"{"command": "pull leaf1:3"}"#)
        .json();
    let lost = events
        .find(|event| event["event"] == "link" && event["up"] == false)
        .unwrap();

    let before = lost["sequence"].as_u64().unwrap() - 1;
    let first = |path: &str, headers: &[&str]| web.follow(path, headers).nth(1).unwrap();
    assert_eq!(first(&format!("/api/v1/events?after={before}"), &[]), lost);
    assert_eq!(
        first(
            "/api/v1/events?after=0",
            &[&format!("Last-Event-ID: {before}")]
        ),
        lost
    );
    assert_eq!(web.call("GET /api/v1/events?aftr=2", "").status, 400);
    web.call("POST /api/v1/drain", r#"{"name": "leaf2:3"}"#)
        .json();
    let note = events
        .find(|event| event["event"] == "note" && event["kind"] == "drain")
        .unwrap();
    assert!(note["note"].as_str().unwrap().contains("leaf2"), "{note}");

    // The next run has more events than this one had when the cable was pulled.
    web.manager.process.kill();
    let mut web = Web::start(&mut fabric.rsm("h0"));
    web.manager.wait_role("master");
    for order in ["drain", "undrain"].repeat(20) {
        let request = format!("POST /api/v1/{order}?name=leaf3:3");
        web.call(&request, "").json();
    }
    let first = |after: u64| {
        let path = format!("/api/v1/events?after={after}");
        web.follow(&path, &[]).nth(1).unwrap()
    };
    assert_eq!(first(before), first(0));
    assert_eq!(first(u64::MAX), first(0));
}
