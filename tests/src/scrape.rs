//! A manager's metrics, as a client gets them.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::Process;

/// The body of `/metrics`, from a process that was given `--metrics`. `headers` are whole lines.
#[track_caller]
pub fn scrape_with(manager: &mut Process, headers: &str) -> Vec<u8> {
    manager.wait_for_output("/metrics");
    let log = manager.stderr();
    let address = log.split_once("http://").unwrap().1;
    let mut server = TcpStream::connect(address.split_once('/').unwrap().0).unwrap();
    write!(
        server,
        "GET /metrics HTTP/1.1\r\nHost: rsm\r\n{headers}\r\n"
    )
    .unwrap();
    let mut answer = Vec::new();
    server.read_to_end(&mut answer).unwrap();
    assert!(
        answer.starts_with(b"HTTP/1.1 200"),
        "{}",
        String::from_utf8_lossy(&answer)
    );
    let head = answer.windows(4).position(|four| four == b"\r\n\r\n");
    answer.drain(..head.unwrap() + 4);
    answer
}

#[track_caller]
pub fn scrape(manager: &mut Process) -> String {
    String::from_utf8(scrape_with(manager, "")).unwrap()
}

/// The value of a series on a page.
pub fn sample(page: &str, series: &str) -> Option<f64> {
    let mut lines = page.lines();
    lines.find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}
