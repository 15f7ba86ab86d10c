//! As much of HTTP as a Prometheus scraper needs.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use crate::serve::CLIENT_TIMEOUT;

/// The most that a request's line and headers may hold.
const MAX_REQUEST_BYTES: u64 = 16 << 10;

/// Answers one request, with `page` if it asks for `/metrics`.
pub(super) fn answer(
    mut client: TcpStream,
    page: impl FnOnce() -> anyhow::Result<String>,
) -> io::Result<()> {
    client.set_write_timeout(Some(CLIENT_TIMEOUT))?;
    let request = read_request_line(&client)?;
    let mut words = request.split([' ', '?']);
    let method = words.next();
    let (status, body) = match (method, words.next()) {
        (Some("GET" | "HEAD"), Some("/metrics")) => match page() {
            Ok(page) => ("200 OK", page),
            Err(error) => ("503 Service Unavailable", format!("{error:#}\n")),
        },
        (Some("GET" | "HEAD"), _) => ("404 Not Found", "The metrics are at /metrics\n".into()),
        _ => ("405 Method Not Allowed", "Use GET /metrics\n".into()),
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n",
        body.len()
    );
    let body = if method == Some("HEAD") { "" } else { &body };
    client.write_all((head + body).as_bytes())
}

/// Reads the headers too, since closing a socket with unread data would reset it.
fn read_request_line(client: &TcpStream) -> io::Result<String> {
    let deadline = Instant::now() + CLIENT_TIMEOUT;
    let mut lines = BufReader::new(Until { client, deadline }.take(MAX_REQUEST_BYTES)).lines();
    let mut next = || lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let request = next()?;
    while !next()?.is_empty() {}
    Ok(request)
}

/// Reads until a deadline, so that a client which trickles cannot keep its place.
struct Until<'a> {
    client: &'a TcpStream,
    deadline: Instant,
}

impl Read for Until<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline.checked_duration_since(Instant::now());
        self.client
            .set_read_timeout(Some(left.ok_or(io::ErrorKind::TimedOut)?))?;
        self.client.read(buffer)
    }
}
