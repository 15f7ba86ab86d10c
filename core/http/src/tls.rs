//! The server's certificate.

use std::path::Path;
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::client::verify_server_name;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{self, ServerConfig};

use crate::Error;

#[derive(Clone)]
pub struct Tls {
    pub(crate) acceptor: TlsAcceptor,
    certificate: CertificateDer<'static>,
}

impl Tls {
    /// Both files are PEM. The certificate may be followed by those that vouch for it.
    pub fn load(certificate: &Path, key: &Path) -> Result<Self, Error> {
        let bad_certificate = |cause| Error::new(certificate, "the TLS certificate", cause);
        let bad_key = |cause| Error::new(key, "the TLS key", cause);
        let chain = CertificateDer::pem_file_iter(certificate)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .and_then(|chain| {
                Ok((
                    chain.first().ok_or(pem::Error::NoItemsFound)?.clone(),
                    chain,
                ))
            });
        let (own, chain) = chain.map_err(|error| bad_certificate(explain(error, "certificate")))?;
        let secret = PrivateKeyDer::from_pem_file(key)
            .map_err(|error| bad_key(explain(error, "private key without a passphrase")))?;
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, but builds with only a C compiler"
        )]
        let config = ServerConfig::builder_with_provider(ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("ring has them")
            .with_no_client_auth()
            .with_single_cert(chain, secret)
            .map_err(|error| match error {
                rustls::Error::InconsistentKeys(_) => {
                    bad_key(format!("it is not the key of {}", certificate.display()))
                }
                rustls::Error::InvalidCertificate(_) => bad_certificate(error.to_string()),
                _ => bad_key(error.to_string()),
            })?;
        Ok(Self {
            acceptor: Arc::new(config).into(),
            certificate: own,
        })
    }

    pub(crate) fn is_for(&self, name: &str) -> bool {
        let parsed = ParsedCertificate::try_from(&self.certificate).ok();
        let both = parsed.zip(ServerName::try_from(name).ok());
        both.is_some_and(|(certificate, name)| verify_server_name(&certificate, &name).is_ok())
    }
}

fn explain(error: pem::Error, wanted: &str) -> String {
    match error {
        pem::Error::NoItemsFound => format!("it holds no {wanted} in PEM form"),
        pem::Error::Io(error) => error.to_string(),
        _ => "its PEM is damaged".into(),
    }
}
