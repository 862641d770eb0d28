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
    /// A folder with tls.crt and tls.key
    #[arg(long, env = "LEVERET_TLS_DIR")]
    pub tls_dir: Option<PathBuf>,

    /// Whether clients show certificates from that folder's ca.crt. One logs in whichever user it names
    #[arg(
        long,
        env = "LEVERET_TLS_CLIENT_CERTIFICATES",
        default_value = "off",
        requires_ifs = [("optional", "tls_dir"), ("required", "tls_dir")],
        value_name = "MODE"
    )]
    pub tls_client_certificates: ClientCertificates,
}

/// A choice, because many Secrets have a `ca.crt` that is shared, and not meant for logins.
#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum ClientCertificates {
    Off,
    Optional,
    Required,
}

#[derive(Clone)]
pub struct Acceptor(Arc<ArcSwap<ServerConfig>>);

impl Acceptor {
    pub fn new(options: &TlsOptions) -> Result<Option<Self>> {
        let Some(folder) = options.tls_dir.clone() else { return Ok(None) };
        let clients = options.tls_client_certificates;
        let files = Files::read(&folder, clients)?;
        let config = files.config(clients).with_context(|| format!("cannot use {}", folder.display()))?;
        let current = Arc::new(ArcSwap::from_pointee(config));
        tokio::spawn(reload(Arc::downgrade(&current), folder, files, clients));
        Ok(Some(Self(current)))
    }

    pub async fn accept(&self, socket: TcpStream) -> io::Result<Stream> {
        TlsAcceptor::from(self.0.load_full()).accept(socket).await
    }
}

/// Files that are missing or do not match, as in the middle of a renewal, leave the old ones in use.
async fn reload(
    current: Weak<ArcSwap<ServerConfig>>,
    folder: PathBuf,
    mut in_use: Files,
    clients: ClientCertificates,
) {
    let mut last_complaint = None;
    loop {
        tokio::time::sleep(RELOAD_PERIOD).await;
        let Some(current) = current.upgrade() else { return };
        let result = Files::read(&folder, clients).and_then(|files| {
            if files != in_use {
                current.store(Arc::new(files.config(clients)?));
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
    /// Empty if client certificates are off.
    authorities: Vec<u8>,
}

impl Files {
    fn read(folder: &Path, clients: ClientCertificates) -> Result<Self> {
        let read = |name| {
            fs::read(folder.join(name))
                .with_context(|| format!("cannot read {}", folder.join(name).display()))
        };
        let authorities = if clients == ClientCertificates::Off { Vec::new() } else { read("ca.crt")? };
        Ok(Self { chain: read("tls.crt")?, key: read("tls.key")?, authorities })
    }

    fn config(&self, clients: ClientCertificates) -> Result<ServerConfig> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = if clients == ClientCertificates::Off {
            WebPkiClientVerifier::no_client_auth()
        } else {
            let mut roots = RootCertStore::empty();
            for authority in certificates(&self.authorities, "ca.crt")? {
                roots.add(authority).context("ca.crt holds an invalid certificate")?;
            }
            let builder = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
            if clients == ClientCertificates::Required { builder } else { builder.allow_unauthenticated() }
                .build()?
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
