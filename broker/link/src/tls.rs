//! TLS towards other brokers. Files are read for each connection, so a renewed one is picked up.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::uri::Tls;

/// Mozilla's, since the image has none.
pub fn public_roots() -> Vec<CertificateDer<'static>> {
    webpki_root_certs::TLS_SERVER_ROOT_CERTS.to_vec()
}

/// The certificates in a PEM file.
pub fn authorities(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_slice_iter(&read(file)?).collect::<Result<Vec<_>, _>>();
    let certificates = certificates.unwrap_or_default();
    ensure!(!certificates.is_empty(), "{} is not a list of PEM certificates", file.display());
    Ok(certificates)
}

pub async fn connect(tls: &Tls, host: &str, socket: TcpStream) -> Result<TlsStream<TcpStream>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(tls.authorities.as_deref().map_or(Ok(public_roots()), authorities)?);
    let builder =
        ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
    let config = match tls.certificate.as_ref().zip(tls.key.as_ref()) {
        None => builder.with_no_client_auth(),
        Some((certificate, key)) => {
            // The parser's own error could quote a line of the key.
            let key = PrivateKeyDer::from_pem_slice(&read(key)?).ok().context("keyfile holds no PEM key")?;
            builder.with_client_auth_cert(authorities(certificate)?, key)?
        }
    };
    let name = tls.server_name.as_deref().unwrap_or(host.trim_matches(['[', ']']));
    let name = ServerName::try_from(name.to_owned())?;
    TlsConnector::from(Arc::new(config)).connect(name, socket).await.context("the TLS handshake failed")
}

fn read(file: &Path) -> Result<Vec<u8>> {
    ensure!(file.is_file(), "{} is not a file", file.display());
    std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}
