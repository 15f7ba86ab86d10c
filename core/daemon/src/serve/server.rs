//! Carries requests from the socket to [`Control`], each on a thread of its own.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use crate::api::{Error, Request, Response, Result};
use crate::control::Control;

/// A plan of the largest subnet fits.
const MOST_REQUEST_BYTES: u64 = 16 << 20;
/// The clients of each sort that are served at once.
const SEATS: usize = 32;
/// How long a client may pause while it asks, or takes an answer. A reader of events has no limit.
const CLIENT_PATIENCE: Duration = Duration::from_secs(2);
const HEARTBEAT: Duration = Duration::from_millis(500);

/// A count of clients. Those that stay long have their own, so that they lock nobody else out.
struct Seats(Sender<()>, Receiver<()>);

struct Seat(Receiver<()>);

impl Seats {
    fn new() -> Self {
        let (take, leave) = bounded(SEATS);
        Self(take, leave)
    }

    fn wait(&self) -> Seat {
        let _ = self.0.send(());
        Seat(self.1.clone())
    }

    fn take(&self) -> Result<Seat> {
        let taken = self.0.try_send(()).map(|()| Seat(self.1.clone()));
        taken.map_err(|_| Error::Busy { clients: SEATS })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let _ = self.0.try_recv();
    }
}

struct Server {
    control: Control,
    brief: Seats,
    waiting: Seats,
    following: Seats,
}

/// Serves until the process ends.
pub fn serve(listener: UnixListener, control: Control) -> io::Result<()> {
    let server = Arc::new(Server {
        control,
        brief: Seats::new(),
        waiting: Seats::new(),
        following: Seats::new(),
    });
    let admit = move || {
        let (seat, (stream, _), server) =
            (server.brief.wait(), listener.accept()?, Arc::clone(&server));
        let converse = move || {
            if let Err(error) = server.converse(&stream, seat) {
                log::debug!("lost a client of the control socket: {error}");
            }
        };
        named_thread().spawn(converse)
    };
    let listen = move || {
        loop {
            if let Err(error) = admit() {
                log::warn!("cannot accept a client of the control socket: {error}");
                thread::sleep(Duration::from_secs(1));
            }
        }
    };
    named_thread().spawn(listen).map(drop)
}

fn named_thread() -> thread::Builder {
    thread::Builder::new().name("control".into())
}

impl Server {
    fn converse(&self, mut stream: &UnixStream, seat: Seat) -> io::Result<()> {
        stream.set_read_timeout(Some(CLIENT_PATIENCE))?;
        stream.set_write_timeout(Some(CLIENT_PATIENCE))?;
        let mut line = Vec::new();
        if BufReader::new(stream.take(MOST_REQUEST_BYTES)).read_until(b'\n', &mut line)? == 0 {
            // A client that only looked whether we are here.
            return Ok(());
        }
        let Ok(request) = serde_json::from_slice(&line) else {
            // Words too, for a client of another release or a person with netcat.
            send(stream, &Err(Error::UnknownRequest))?;
            return writeln!(stream, "{}", Error::UnknownRequest);
        };
        let seat = match request {
            Request::Events => (self.following.take(), drop(seat)).0,
            Request::Sweep { .. }
            | Request::Reload { .. }
            | Request::Drain { .. }
            | Request::Undrain { .. }
            | Request::Reroute { .. }
            | Request::AddJob { .. }
            | Request::RemoveJob { .. }
            | Request::ReplanJobs { .. }
            | Request::AddPartition { .. }
            | Request::RemovePartition { .. }
            | Request::Service { .. } => (self.waiting.take(), drop(seat)).0,
            _ => Ok(seat),
        };
        match (&seat, request) {
            (Err(error), _) => send(stream, &Err(error.clone())),
            (Ok(_), Request::Events) => self.follow(stream),
            (Ok(_), request) => self.answer(stream, request),
        }
    }

    fn answer(&self, mut stream: &UnixStream, request: Request) -> io::Result<()> {
        let (control, (sender, answer)) = (&self.control, bounded(1));
        let client = rustix::net::sockopt::socket_peercred(stream)?;
        let source = format!("user {} on the control socket", client.uid.as_raw());
        thread::scope(|scope| {
            let work = move || drop(sender.send(control.answer_from(&source, request)));
            named_thread().spawn_scoped(scope, work)?;
            let mut pulse = control.pulse();
            loop {
                match answer.recv_timeout(HEARTBEAT) {
                    Ok(answer) => return send(stream, &answer),
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                    Err(_) if std::mem::replace(&mut pulse, control.pulse()) == pulse => {}
                    Err(_) => stream.write_all(b"\n")?,
                }
            }
        })
    }

    fn follow(&self, mut stream: &UnixStream) -> io::Result<()> {
        stream.set_write_timeout(None)?;
        let mut events = self.control.events(None);
        send(stream, &Ok(Response::Event(events.greeting())))?;
        loop {
            match events.next(HEARTBEAT) {
                Ok(Some(event)) => send(stream, &Ok(Response::Event(Arc::unwrap_or_clone(event))))?,
                Ok(None) => stream.write_all(b"\n")?,
                Err(error) => return send(stream, &Err(error)),
            }
        }
    }
}

fn send(stream: &UnixStream, answer: &Result<Response>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, stream);
    serde_json::to_writer(&mut out, answer)?;
    out.write_all(b"\n")?;
    out.flush()
}
