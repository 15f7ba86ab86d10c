//! Answering the control socket.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use crossbeam_channel::RecvTimeoutError;
use rsm_daemon::Subscription;
use rsm_manager::{Event, SweepKind};
use rsm_topology::Format;
use rsm_wire::SmState;
use serde_json::json;

use super::{Order, Question, Request};
use crate::process::Running;
use crate::process::logging;
use crate::render::{EventReport, LiveFabric, StatusReport, Trace, render};
use crate::serve::{self, CLIENT_TIMEOUT};

const MAX_REQUEST_BYTES: u64 = 4096;
/// How often a client that waits for an event is checked for having left.
const CLIENT_CHECK: Duration = Duration::from_millis(500);
const HANDOVER_PATIENCE: Duration = Duration::from_secs(20);

pub(crate) fn serve(listener: UnixListener, running: Arc<Running>) -> io::Result<()> {
    let accept = move || listener.accept().map(|(stream, _)| stream);
    serve::spawn("control", accept, move |stream| {
        Session {
            stream,
            running: &running,
        }
        .run()
    })
}

enum Answer {
    Text(String),
    Events(Subscription),
}

struct Session<'a> {
    stream: UnixStream,
    running: &'a Running,
}

impl Session<'_> {
    fn run(&self) -> anyhow::Result<()> {
        self.stream.set_read_timeout(Some(CLIENT_TIMEOUT))?;
        let mut line = String::new();
        if BufReader::new((&self.stream).take(MAX_REQUEST_BYTES)).read_line(&mut line)? == 0 {
            // A client that only looked whether we are here.
            return Ok(());
        }
        let answer = serde_json::from_str(&line)
            .context("the manager does not know this request; it may be another version of rsm")
            .and_then(|Request { question, json }| Ok((self.answer(question, json)?, json)));
        let verdict = answer
            .as_ref()
            .map(drop)
            .map_err(|error| format!("{error:#}"));
        // With no time limit, so that a pager gets all of a long answer.
        let mut out = BufWriter::new(&self.stream);
        writeln!(out, "{}", serde_json::to_string(&verdict)?)?;
        match answer {
            Ok((Answer::Text(text), _)) => out.write_all(text.as_bytes())?,
            Ok((Answer::Events(events), json)) => self.follow(&events, json, &mut out)?,
            Err(_) => {}
        }
        Ok(out.flush()?)
    }

    fn answer(&self, question: Question, json: bool) -> anyhow::Result<Answer> {
        let (running, daemon) = (self.running, &self.running.daemon);
        let done = |text: String| {
            if json {
                format!("{}\n", json!({ "text": text }))
            } else {
                text + "\n"
            }
        };
        Ok(Answer::Text(match question {
            Question::Status => render(&StatusReport::new(&running.status()?), json),
            Question::Topology => {
                let fabric = LiveFabric::new(&*self.subnet()?, &running.policy());
                fabric.topology.display(Format::Dump).to_string()
            }
            Question::Order(Order::Trace { from, to }) => render(
                &Trace::new(&*self.subnet()?, &running.policy(), &from, &to)?,
                json,
            ),
            Question::Order(Order::Sweep) => event_line(&self.sweep()?, json)?,
            Question::Order(Order::Handover) => event_line(&self.hand_over()?, json)?,
            Question::Order(Order::Reload) => {
                let policy = running.reload()?;
                let findings = policy.findings.iter().map(|finding| format!("{finding}\n"));
                done(findings.collect::<String>() + "reloaded the configuration")
            }
            Question::Order(Order::LogLevel { level }) => {
                logging::force_level(level.parse().ok().context("no such log level")?);
                done(format!("the log level is {}", level.to_lowercase()))
            }
            Question::Order(Order::Events) => {
                return Ok(Answer::Events(daemon.events().subscribe(|_| true)));
            }
        }))
    }

    fn subnet(&self) -> anyhow::Result<Arc<rsm_subnet::Subnet>> {
        self.master_status()?;
        let subnet = self.running.daemon.subnet();
        ensure!(
            !subnet.nodes().is_empty(),
            "the first sweep has not ended; ask again soon"
        );
        Ok(subnet)
    }

    /// Only the master keeps its picture of the fabric up to date.
    fn master_status(&self) -> anyhow::Result<rsm_manager::Status> {
        let status = self.running.daemon.status()?.manager;
        let role = status.role;
        ensure!(
            role == SmState::MASTER,
            "this manager is {role}, not master; `rsm status` names the others"
        );
        Ok(status)
    }

    fn sweep(&self) -> anyhow::Result<EventReport> {
        let daemon = &self.running.daemon;
        let events = daemon
            .events()
            .subscribe(|event| matches!(event, Event::Role(_) | Event::Swept(_)));
        self.master_status()?;
        let asked = daemon.sweep()?;
        loop {
            match self.next_event(&events)? {
                Some(Event::Role(role)) => {
                    bail!("the manager became {role} before the sweep ended")
                }
                Some(ref event @ Event::Swept(ref sweep))
                    if sweep.kind == SweepKind::Heavy && sweep.started >= asked =>
                {
                    return EventReport::new(event).context("the sweep left no report");
                }
                Some(_) => {}
                None => daemon
                    .obstacle()?
                    .map_or(Ok(()), |obstacle| bail!("{obstacle}"))?,
            }
        }
    }

    fn hand_over(&self) -> anyhow::Result<EventReport> {
        let daemon = &self.running.daemon;
        let events = daemon
            .events()
            .subscribe(|event| matches!(event, Event::Role(_)));
        let others = self.master_status()?.other_managers;
        ensure!(
            others.iter().any(|other| other.role == SmState::STANDBY),
            "no standby manager is known, so this one stays master"
        );
        daemon.hand_over()?;
        let start = Instant::now();
        while start.elapsed() < HANDOVER_PATIENCE {
            if let Some(report) = self
                .next_event(&events)?
                .as_ref()
                .and_then(EventReport::new)
            {
                return Ok(report);
            }
        }
        bail!("no standby took over, so this manager stays master; see its log")
    }

    fn follow(
        &self,
        events: &Subscription,
        json: bool,
        out: &mut impl Write,
    ) -> anyhow::Result<()> {
        let mut report = Some(EventReport::following());
        loop {
            if let Some(report) = report {
                out.write_all(event_line(&report, json)?.as_bytes())?;
                out.flush()?;
            }
            report = match events.take_missed() {
                0 => self.next_event(events)?.as_ref().and_then(EventReport::new),
                count => Some(EventReport::missed(count)),
            };
        }
    }

    /// `None` after a short wait; an error once the client or the manager has gone.
    fn next_event(&self, events: &Subscription) -> anyhow::Result<Option<Event>> {
        match events.channel().recv_timeout(CLIENT_CHECK) {
            Ok(event) => Ok(Some(event)),
            Err(RecvTimeoutError::Disconnected) => bail!("the manager has stopped"),
            // Writing nothing fails if the other end is closed.
            Err(RecvTimeoutError::Timeout) => Ok((&self.stream).write(&[]).map(|_| None)?),
        }
    }
}

fn event_line(report: &EventReport, json: bool) -> serde_json::Result<String> {
    let text = if json {
        serde_json::to_string(report)?
    } else {
        report.to_string()
    };
    Ok(text + "\n")
}
