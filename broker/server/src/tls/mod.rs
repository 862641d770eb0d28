//! TLS for clients, from a folder laid out like a Kubernetes Secret. New files are picked up as they come.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use arc_swap::ArcSwap;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

pub use self::subject::Subject;

mod subject;

const RELOAD_PERIOD: Duration = Duration::from_secs(1);

pub type Stream = tokio_rustls::server::TlsStream<TcpStream>;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "TLS")]
pub struct TlsOptions {
    /// A folder with tls.crt and tls.key, and ca.crt if clients may log in by certificate
    #[arg(long, env = "LEVERET_TLS_DIR")]
    pub tls_dir: Option<PathBuf>,

    /// Refuse TLS clients that have no certificate from ca.crt
    #[arg(long, env = "LEVERET_TLS_REQUIRE_CLIENT_CERTIFICATE", requires = "tls_dir")]
    pub tls_require_client_certificate: bool,
}

#[derive(Clone)]
pub struct Acceptor(Arc<ArcSwap<ServerConfig>>);

impl Acceptor {
    pub fn new(options: &TlsOptions) -> Result<Option<Self>> {
        let Some(folder) = options.tls_dir.clone() else { return Ok(None) };
        let is_required = options.tls_require_client_certificate;
        let files = Files::read(&folder)?;
        let config = files.config(is_required).with_context(|| format!("cannot use {}", folder.display()))?;
        let current = Arc::new(ArcSwap::from_pointee(config));
        tokio::spawn(reload(Arc::downgrade(&current), folder, files, is_required));
        Ok(Some(Self(current)))
    }

    pub async fn accept(&self, socket: TcpStream) -> io::Result<Stream> {
        TlsAcceptor::from(self.0.load_full()).accept(socket).await
    }
}

/// Files that are missing or do not match, as in the middle of a renewal, leave the old ones in use.
async fn reload(current: Weak<ArcSwap<ServerConfig>>, folder: PathBuf, mut in_use: Files, is_required: bool) {
    let mut last_complaint = None;
    loop {
        tokio::time::sleep(RELOAD_PERIOD).await;
        let Some(current) = current.upgrade() else { return };
        let result = Files::read(&folder).and_then(|files| {
            if files != in_use {
                current.store(Arc::new(files.config(is_required)?));
                in_use = files;
                tracing::info!(folder = %folder.display(), "loaded new TLS certificates");
            }
            Ok(())
        });
        let complaint = result.err().map(|error| format!("{error:#}"));
        if let Some(error) = complaint.as_ref().filter(|_| complaint != last_complaint) {
            tracing::warn!(folder = %folder.display(), error, "keeping the old TLS certificates");
        }
        last_complaint = complaint;
    }
}

#[derive(PartialEq)]
struct Files {
    chain: Vec<u8>,
    key: Vec<u8>,
    /// Empty if there is no such file.
    authorities: Vec<u8>,
}

impl Files {
    fn read(folder: &Path) -> Result<Self> {
        let read = |name| {
            fs::read(folder.join(name))
                .with_context(|| format!("cannot read {}", folder.join(name).display()))
        };
        let authorities = if folder.join("ca.crt").exists() { read("ca.crt")? } else { Vec::new() };
        Ok(Self { chain: read("tls.crt")?, key: read("tls.key")?, authorities })
    }

    fn config(&self, is_required: bool) -> Result<ServerConfig> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = if self.authorities.is_empty() {
            ensure!(
                !is_required,
                "client certificates are required, but there is no ca.crt to check them with"
            );
            WebPkiClientVerifier::no_client_auth()
        } else {
            let mut roots = RootCertStore::empty();
            for authority in certificates(&self.authorities, "ca.crt")? {
                roots.add(authority).context("ca.crt holds an invalid certificate")?;
            }
            let builder = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
            if is_required { builder } else { builder.allow_unauthenticated() }.build()?
        };
        // The parser's own error could quote a line of the key.
        let key =
            PrivateKeyDer::from_pem_slice(&self.key).ok().context("tls.key holds no PEM private key")?;
        ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(certificates(&self.chain, "tls.crt")?, key)
            .context("tls.key does not go with tls.crt")
    }
}

fn certificates(pem: &[u8], file: &str) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    ensure!(!certificates.is_empty(), "{file} is not a list of PEM certificates");
    Ok(certificates)
}
