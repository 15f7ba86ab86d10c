//! A manager's HTTP API, as a client reaches it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::Value;

use crate::{Controlled, PATIENCE, Run};

/// An `rsm` that serves plain HTTP on a free port of the loopback.
pub struct Web {
    pub manager: Controlled,
    /// Such as `127.0.0.1:9315`.
    pub address: String,
    pub token: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Web {
    /// Adds `--http` and `--control` to a command that runs `rsm`, and starts it.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let manager = Controlled::start(command.args(["--http", "127.0.0.1:0"]));
        let link = crate::wait_for("the link", || {
            let asked = manager.ask("ctl url").run();
            asked.status.success().then_some(asked.stdout)
        });
        let (start, token) = link.trim().split_once("/?token=").unwrap();
        Self {
            address: format!("127.0.0.1:{}", start.rsplit_once(':').unwrap().1),
            token: token.into(),
            manager,
        }
    }

    /// Sends a request such as `GET /`, with the Host header unless `headers` has one.
    pub fn send(&self, request: &str, headers: &[&str], body: &str) -> BufReader<TcpStream> {
        let mut lines = vec![format!("{request} HTTP/1.0")];
        lines.extend(headers.iter().map(|&line| line.into()));
        for (name, value) in [
            ("Host", self.address.clone()),
            ("Content-Length", body.len().to_string()),
        ] {
            if !headers.iter().any(|line| line.starts_with(name)) {
                lines.push(format!("{name}: {value}"));
            }
        }
        let mut server = TcpStream::connect(&self.address).unwrap();
        server.set_read_timeout(Some(PATIENCE)).unwrap();
        let text = format!("{}\r\n\r\n{body}", lines.join("\r\n"));
        server.write_all(text.as_bytes()).unwrap();
        BufReader::new(server)
    }

    #[track_caller]
    pub fn request(&self, request: &str, headers: &[&str], body: &str) -> Answer {
        let mut text = String::new();
        self.send(request, headers, body)
            .read_to_string(&mut text)
            .unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Answer {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            head: head.into(),
            body: body.into(),
        }
    }

    pub fn bearer(&self) -> String {
        format!("Authorization: Bearer {}", self.token)
    }

    /// A request with the token.
    #[track_caller]
    pub fn call(&self, request: &str, body: &str) -> Answer {
        self.request(request, &[&self.bearer()], body)
    }

    /// The data of each server-sent event at `path`.
    pub fn follow(&self, path: &str, headers: &[&str]) -> impl Iterator<Item = Value> + use<> {
        let bearer = self.bearer();
        let stream = self.send(&format!("GET {path}"), &[headers, &[&bearer]].concat(), "");
        let lines = stream.lines().map(Result::unwrap);
        lines.filter_map(|line| Some(serde_json::from_str(line.strip_prefix("data: ")?).unwrap()))
    }
}

impl Answer {
    /// The body of a success.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut lines = self.head.lines();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}
