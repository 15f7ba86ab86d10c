//! `--http`: the token, TLS, and the limits.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rsm_tests::{Controlled, Run, Web, rsm};

const STATUS: &str = "GET /api/v1/status";

fn simulated() -> Command {
    let mut command = rsm();
    command.args(["--sim", "ft2:4"]);
    command
}

#[test]
fn every_call_needs_the_token() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "\u{FEFF}correct-horse-battery\r\n\r\n").unwrap();
    let web = Web::start(simulated().arg("--http-token-file").arg(file.path()));
    let status = |request, header| web.request(request, &[header], "").status;
    // admin:correct-horse-battery
    let basic = "Authorization: Basic YWRtaW46Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5";
    for request in [
        STATUS,
        "GET /api/v1/events",
        "GET /api/v1/openapi.json",
        "POST /api/v1/sweep",
        "GET /metrics",
        "GET /ufmRest/none",
    ] {
        for header in [
            "Accept: */*",
            "Authorization: Bearer ",
            "Authorization: Bearer correct-horse",
            "Authorization: Basic YWRtaW46",
        ] {
            assert_eq!(status(request, header), 401, "{request} with {header}");
        }
    }
    assert_eq!(
        status(STATUS, "Authorization: bearer correct-horse-battery"),
        200
    );
    assert_eq!(status(STATUS, basic), 401);
    assert_eq!(status("GET /ufmRest/none", basic), 404);
    assert_eq!(
        status(
            "GET /ufmRestV3/none",
            "Authorization: Basic correct-horse-battery"
        ),
        404
    );
    assert!(web.call("GET /metrics", "").body.contains("rsm_role"));
    assert!(!web.manager.process.stderr().contains("horse"));
}

#[test]
fn a_generated_token_is_its_owners_and_outlasts_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let start = || Web::start(simulated().env("OSM_CACHE_DIR", folder.path()));
    let (mut first, file) = (start(), folder.path().join("http-token"));
    first
        .manager
        .process
        .wait_for_output(&format!("http://{}/?token={}", first.address, first.token));
    assert_eq!(fs::read_to_string(&file).unwrap().trim(), first.token);
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o600
    );
    first.manager.process.terminate();
    assert_eq!(start().token, first.token);
    assert_ne!(Web::start(&mut simulated()).token, first.token);
}

#[test]
fn an_unsafe_start_is_refused_with_its_cause() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let refusal = |token: &str, flags: &str| {
        fs::write(&file, token).unwrap();
        let mut command = simulated();
        command
            .args(flags.split(' '))
            .arg("--http-token-file")
            .arg(file.path())
            .fails_with(1)
    };
    assert!(refusal("long-enough-to-be-safe", "--http :0").contains("--http-plain"));
    assert!(refusal("short", "--http :0 --http-plain").contains("can be guessed"));
    assert!(refusal("\n", "--http 0").contains("one word"));
    assert!(refusal("token:\nlong-enough-to-be-safe", "--http 0").contains("one word"));
    let without = Controlled::start(&mut simulated());
    assert!(without.ask("ctl url").fails_with(1).contains("--http"));
}

#[test]
fn the_link_gives_a_strict_cookie_that_no_other_site_can_use() {
    let web = Web::start(simulated().args(["--http-name", "sm.example"]));
    assert_eq!(
        web.request("GET /?token=wrong", &[], "")
            .header("set-cookie"),
        None
    );
    let traded = web.request(&format!("GET /?token={}", web.token), &[], "");
    assert_eq!((traded.status, traded.header("location")), (303, Some("/")));
    let (cookie, terms) = traded
        .header("set-cookie")
        .unwrap()
        .split_once(';')
        .unwrap();
    assert!(terms.contains("HttpOnly; SameSite=Strict") && !cookie.contains(&web.token));
    assert!(
        traded
            .header("content-security-policy")
            .unwrap()
            .starts_with("default-src 'none'")
    );

    let cookie = format!("Cookie: theme=dark; {cookie}");
    let status = |request, header: &str| web.request(request, &[&cookie, header], "").status;
    let port = web.address.split_once(':').unwrap().1;
    assert_eq!(
        status(STATUS, &format!("Origin: http://{}", web.address)),
        200
    );
    for name in ["localhost", "SM.example", "[::1]"] {
        assert_eq!(
            status(STATUS, &format!("Host: {name}:{port}")),
            200,
            "{name}"
        );
    }
    for foreign in [
        &format!("Host: other.example:{port}"),
        &format!("Host: localhost.other.example:{port}"),
        "Origin: http://other.example",
        "Origin: http://127.0.0.1:1",
        "Origin: null",
        "Sec-Fetch-Site: same-site",
    ] {
        assert_eq!(status("POST /api/v1/sweep", foreign), 403, "{foreign}");
    }
    assert_eq!(status("GET /api/v1/url", "Accept: */*"), 403);
    assert_eq!(status("GET /ufmRest/none", "Accept: */*"), 401);
}

#[test]
fn slow_clients_stall_nobody() {
    let web = Web::start(&mut simulated());
    let mut events = web.follow("/api/v1/events", &[]);
    events.next();
    let _unfinished = web.send(
        "POST /api/v1/sweep",
        &[&web.bearer(), "Content-Length: 9"],
        "{",
    );
    // More than there are seats.
    let _idle = Vec::from_iter((0..300).map(|_| {
        let mut client = TcpStream::connect(&web.address).unwrap();
        client.write_all(b"GET /api/v1/sta").unwrap();
        client
    }));
    rsm_tests::wait_until("a sweep", || {
        web.call("POST /api/v1/sweep", "").status == 200
    });
    assert!(events.any(|event| event["event"] == "sweep"));
}

#[test]
fn too_much_is_refused_at_once() {
    let web = Web::start(&mut simulated());
    let huge = web.request(
        "POST /api/v1/expect",
        &[&web.bearer(), "Content-Length: 17000000"],
        "",
    );
    assert_eq!(huge.status, 413);

    let mut client = BufReader::new(TcpStream::connect(&web.address).unwrap());
    let batch = format!("{STATUS} HTTP/1.1\r\nHost: localhost\r\n\r\n").repeat(100);
    let is_slowed = (0..1000).any(|_| {
        client.get_mut().write_all(batch.as_bytes()).unwrap();
        let bodies = (&mut client)
            .lines()
            .map(Result::unwrap)
            .filter(|line| line.starts_with('{'));
        bodies.take(100).any(|body| body.contains("too_often"))
    });
    assert!(is_slowed);
    assert_eq!(web.call(STATUS, "").status, 200);
}

#[test]
#[ignore = "needs openssl and curl"]
fn tls_serves_the_certificates_names() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["own", "other"] {
        let words = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sm \
             -addext subjectAltName=DNS:sm.example -keyout {name}.key -out {name}.pem"
        );
        Command::new("openssl")
            .args(words.split(' '))
            .current_dir(&folder)
            .succeeds();
    }
    let with = |certificate, key| {
        let mut command = simulated();
        command.current_dir(&folder).args([
            "--http",
            "0",
            "--http-cert",
            certificate,
            "--http-key",
            key,
        ]);
        command
    };
    assert!(
        with("own.pem", "other.key")
            .fails_with(1)
            .contains("not the key of own.pem")
    );
    assert!(
        with("own.key", "own.key")
            .fails_with(1)
            .contains("no certificate")
    );
    assert!(
        with("own.pem", "own.pem")
            .fails_with(1)
            .contains("no private key")
    );

    let mut manager = Controlled::start(&mut with("own.pem", "own.key"));
    manager.process.wait_for_output("?token=");
    let link = manager.ask("ctl url").succeeds();
    let path = link.trim().strip_prefix("https://127.0.0.1").unwrap();
    let answer = Command::new("curl")
        .args([
            "-sSi",
            "--noproxy",
            "*",
            "--cacert",
            "own.pem",
            "--connect-to",
            "::127.0.0.1:",
        ])
        .arg(format!("https://sm.example{path}"))
        .current_dir(&folder)
        .succeeds();
    assert!(
        answer.starts_with("HTTP/1.1 303") && answer.contains("; Secure"),
        "{answer}"
    );
}
