//! An address to listen on.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

/// Reads `HOST:PORT`; `:PORT` means every IPv4 address, and a bare port this host alone.
pub(crate) fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let whole = match text.split_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        None if text.parse::<u16>().is_ok() => format!("127.0.0.1:{text}"),
        _ => text.to_owned(),
    };
    let found = whole
        .to_socket_addrs()
        .and_then(|mut all| all.next().ok_or(io::ErrorKind::NotFound.into()));
    found
        .map_err(|error| format!("{error}; expected an address and a port, such as 127.0.0.1:9315"))
}

#[cfg(test)]
mod tests {
    use super::parse_address;

    #[test]
    fn an_address_may_leave_out_its_host() {
        let parsed = |text| parse_address(text).map(|address| address.to_string());
        assert_eq!(parsed("9315").unwrap(), "127.0.0.1:9315");
        assert_eq!(parsed(":9315").unwrap(), "0.0.0.0:9315");
        assert_eq!(parsed("[::1]:9315").unwrap(), "[::1]:9315");
        assert!(parsed("127.0.0.1").unwrap_err().contains("such as"));
    }
}
