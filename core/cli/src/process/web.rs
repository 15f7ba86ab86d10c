//! `--http`.

use std::io::{self, IsTerminal, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use rsm_daemon::Control;
use rsm_http::{Server, Tls, Token};

use crate::args::address::parse_address;

/// In the state folder.
const TOKEN_FILE: &str = "http-token";

#[derive(clap::Args)]
#[group(id = "web")]
#[command(next_help_heading = "The page and the HTTP API")]
pub(super) struct Args {
    /// Serve the live page and the HTTP API on this address; a bare port, such as 9315, is for this host alone
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    http: Option<SocketAddr>,
    /// The token that every call must show [default: one that is generated, in http-token beside guid2lid]
    #[arg(long, value_name = "FILE", requires = "http")]
    http_token_file: Option<PathBuf>,
    /// Serve HTTPS, with this PEM certificate and its chain
    #[arg(long, value_name = "FILE", requires_all = ["http", "http_key"])]
    http_cert: Option<PathBuf>,
    /// The certificate's PEM key
    #[arg(long, value_name = "FILE", requires = "http_cert")]
    http_key: Option<PathBuf>,
    /// Allow plain HTTP beyond loopback, where the network can read the token
    #[arg(long, requires = "http", conflicts_with = "http_cert")]
    http_plain: bool,
    /// Answer to this host name too, and put it in the link; may be repeated
    #[arg(long, value_name = "NAME", requires = "http")]
    http_name: Vec<String>,
}

/// All that can fail before the port is opened.
pub(super) struct Listener {
    socket: TcpListener,
    tls: Option<Tls>,
    token: Option<Token>,
}

impl Args {
    pub(super) fn listen(&self) -> anyhow::Result<Option<Listener>> {
        let Some(address) = self.http else {
            return Ok(None);
        };
        let files = self.http_cert.as_ref().zip(self.http_key.as_ref());
        let tls = files
            .map(|(certificate, key)| Tls::load(certificate, key))
            .transpose()?;
        let is_exposed = !address.ip().to_canonical().is_loopback();
        if is_exposed && tls.is_none() && !self.http_plain {
            bail!(
                "plain HTTP on {address} would show the token to the network; give --http-cert and --http-key, \
                 or use `--http {}` and an SSH tunnel, or allow it with --http-plain",
                address.port()
            );
        }
        let token = self
            .http_token_file
            .as_deref()
            .map(Token::read)
            .transpose()?;
        match token.as_ref().and_then(Token::weakness) {
            Some(weakness) if is_exposed => bail!(weakness),
            Some(weakness) => log::warn!("{weakness}"),
            None => {}
        }
        let socket = TcpListener::bind(address).with_context(|| {
            format!("cannot serve HTTP on {address}; give --http another address")
        })?;
        Ok(Some(Listener { socket, tls, token }))
    }

    pub(super) fn server(
        &self,
        listener: Listener,
        state_folder: Option<&Path>,
    ) -> io::Result<Server> {
        // A full disk must not keep the fabric from being managed.
        let kept = || {
            let kept = Token::kept_in(&state_folder?.join(TOKEN_FILE));
            kept.inspect_err(|error| {
                log::warn!("{error}; this run has a token of its own, which `rsm ctl url` prints")
            })
            .ok()
        };
        let token = listener.token.or_else(kept).unwrap_or_else(Token::generate);
        Server::new(listener.socket, token, listener.tls, self.http_name.clone())
    }
}

pub(super) fn serve(server: Server, control: Control, is_simulated: bool) -> io::Result<()> {
    let (address, link) = (server.address().to_owned(), server.link());
    server.serve(control)?;
    log::info!("the page is at {address}; `rsm ctl url` prints the link that signs in");
    // A service's output goes to a journal, which others may read.
    if is_simulated || io::stdout().is_terminal() {
        log::logger().flush();
        let _ = writeln!(io::stdout(), "See the fabric at {link}");
    }
    Ok(())
}
