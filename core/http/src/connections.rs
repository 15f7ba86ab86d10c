//! Accepts clients. `axum::serve` sets no limit on their number, or on the time that they take.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::Tls;

/// The most that a request's line and headers may hold.
const MOST_HEADER_BYTES: usize = 64 << 10;
/// For a TLS handshake, and for each request's headers.
const GREETING_PATIENCE: Duration = Duration::from_secs(10);
/// How long a client may take nothing of what is sent to it.
const READING_PATIENCE: Duration = Duration::from_secs(30);

/// The other end of a connection. Each request carries it.
#[derive(Clone)]
pub(crate) struct Peer {
    pub(crate) address: SocketAddr,
    is_known: Arc<AtomicBool>,
}

impl Peer {
    /// It has shown the token, so it does not lose its seat to a newcomer.
    pub(crate) fn recognise(&self) {
        self.is_known.store(true, Ordering::Relaxed);
    }
}

#[derive(Clone)]
pub(crate) struct Site {
    pub(crate) routes: Router,
    pub(crate) tls: Option<Tls>,
    pub(crate) seats: usize,
    pub(crate) keeps_alive: bool,
}

impl Site {
    /// Serves on a thread of its own until the process ends.
    pub(crate) fn start(self, listener: std::net::TcpListener) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .thread_name("http")
            .enable_all()
            .build()?;
        listener.set_nonblocking(true)?;
        let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
        let thread = std::thread::Builder::new().name("http".into());
        thread
            .spawn(move || runtime.block_on(self.accept(listener)))
            .map(drop)
    }

    async fn accept(self, listener: TcpListener) {
        let mut seated: Vec<(Peer, JoinHandle<()>)> = Vec::new();
        loop {
            let (stream, address) = match listener.accept().await {
                Ok(client) => client,
                Err(error) => {
                    log::warn!("cannot accept an HTTP client: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    continue;
                }
            };
            seated.retain(|(_, task)| !task.is_finished());
            if seated.len() == self.seats {
                // The oldest stranger leaves, so that idle connections lock nobody out.
                let is_stranger = |seat: &(Peer, _)| !seat.0.is_known.load(Ordering::Relaxed);
                let Some(oldest) = seated.iter().position(is_stranger) else {
                    log::warn!(
                        "turned an HTTP client away, as {} are connected",
                        self.seats
                    );
                    continue;
                };
                seated.remove(oldest).1.abort();
            }
            let peer = Peer {
                address,
                is_known: Arc::default(),
            };
            seated.push((peer.clone(), tokio::spawn(self.clone().greet(stream, peer))));
            // A flood of connections must leave time for those that have seats.
            tokio::task::yield_now().await;
        }
    }

    async fn greet(self, stream: TcpStream, peer: Peer) {
        let address = peer.address;
        let talk = async {
            stream.set_nodelay(true)?;
            let patience = READING_PATIENCE.as_millis() as u32;
            rustix::net::sockopt::set_tcp_user_timeout(&stream, patience)?;
            match &self.tls {
                Some(tls) => {
                    let stream = timeout(GREETING_PATIENCE, tls.acceptor.accept(stream)).await??;
                    self.converse(stream, peer).await
                }
                None => self.converse(stream, peer).await,
            }
        };
        if let Err(error) = talk.await {
            log::debug!("lost the HTTP client {address}: {error}");
        }
    }

    async fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        peer: Peer,
    ) -> io::Result<()> {
        let routes = TowerToHyperService::new(self.routes.clone());
        let service = service_fn(|mut request: hyper::Request<_>| {
            request.extensions_mut().insert(peer.clone());
            routes.call(request)
        });
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(GREETING_PATIENCE)
            .max_buf_size(MOST_HEADER_BYTES)
            .keep_alive(self.keeps_alive)
            // Otherwise the end of its input shows at once that a reader of a stream has left.
            .half_close(!self.keeps_alive)
            .serve_connection(TokioIo::new(stream), service)
            .await
            .map_err(io::Error::other)
    }
}
