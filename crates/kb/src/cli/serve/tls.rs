//! Serves TLS, with a certificate that can be renewed while the service runs.

use super::reread::{follow, regular};
use crate::cli::limits::HANDSHAKE_TIMEOUT;
use anyhow::{Context, Result, anyhow, ensure};
use axum::serve::Listener;
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::{Arc, RwLock},
    time::Duration,
};
use tls_listener::{
    TlsListener,
    rustls::{TlsAcceptor, server::TlsStream},
};
use tokio::net::{TcpListener, TcpStream};

/// Out of sockets, accepting again at once would only fail again.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Tls {
    /// Serve HTTPS with this PEM certificate, followed by its chain. A renewed one is taken up by itself
    #[arg(long, value_name = "FILE", env = "LLMGW_KB_TLS_CERT", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, as PEM with no passphrase
    #[arg(long, value_name = "FILE", env = "LLMGW_KB_TLS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl Tls {
    /// `None` without the flags.
    pub fn acceptor(&self) -> Result<Option<TlsAcceptor>> {
        let (Some(certificate), Some(key)) = (&self.tls_cert, &self.tls_key) else { return Ok(None) };
        let files = Files { certificate: certificate.clone(), key: key.clone() };
        let first = files.read()?;
        let current = Arc::new(Current(files.parse(&first)?.into()));
        let mut config = ServerConfig::builder_with_provider(provider()?.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(current.clone());
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        let to_read = files.clone();
        let renew = move |pair: &Pair| {
            let renewed = files.parse(pair)?;
            *current.0.write().expect("no holder panics") = renewed;
            Ok(())
        };
        follow("the TLS certificate".into(), first, move || to_read.read(), renew)?;
        Ok(Some(Arc::new(config).into()))
    }
}

fn provider() -> Result<&'static Arc<CryptoProvider>> {
    CryptoProvider::get_default().context("TLS is not set up")
}

#[derive(Clone)]
struct Files {
    certificate: PathBuf,
    key: PathBuf,
}

/// What the two files hold.
type Pair = (Vec<u8>, Vec<u8>);

impl Files {
    /// For messages.
    fn names(&self) -> (String, String) {
        (format!("--tls-cert {}", self.certificate.display()), format!("--tls-key {}", self.key.display()))
    }

    fn read(&self) -> Result<Pair> {
        let (certificate_name, key_name) = self.names();
        let read = |file: &Path| anyhow::Ok(std::fs::read(regular(file)?)?);
        Ok((read(&self.certificate).context(certificate_name)?, read(&self.key).context(key_name)?))
    }

    /// The parser's own errors are left out, since they can quote a line of the key.
    fn parse(&self, (certificate, key): &Pair) -> Result<Arc<CertifiedKey>> {
        let (certificate_name, key_name) = self.names();
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(certificate).collect();
        let chain = chain.map_err(|_| anyhow!("{certificate_name}: its PEM is damaged or cut off"))?;
        ensure!(!chain.is_empty(), "{certificate_name}: it holds no PEM certificate");
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| anyhow!("{key_name}: it holds no PEM private key without a passphrase"))?;
        CertifiedKey::from_der(chain, key, provider()?).map(Arc::new).map_err(|cause| match cause {
            rustls::Error::InconsistentKeys(_) => anyhow!("{key_name} is not the key of {certificate_name}"),
            rustls::Error::InvalidCertificate(cause) => {
                anyhow!("{certificate_name}: it is not an X.509 version 3 certificate: {cause}")
            }
            _ => anyhow!(
                "{key_name}: it must be RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519"
            ),
        })
    }
}

#[derive(Debug)]
struct Current(RwLock<Arc<CertifiedKey>>);

impl ResolvesServerCert for Current {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.read().expect("no holder panics").clone())
    }
}

/// Handshakes go on side by side, so a silent client holds up nobody. The library's own adapter would log each
/// that fails as an error, and so every TCP probe.
pub struct Secured(TlsListener<TcpListener, TlsAcceptor>);

impl Secured {
    pub fn new(listener: TcpListener, acceptor: TlsAcceptor) -> Self {
        Self(tls_listener::builder(acceptor).handshake_timeout(HANDSHAKE_TIMEOUT).listen(listener))
    }
}

impl Listener for Secured {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            match self.0.accept().await {
                Ok((stream, peer)) => {
                    stream.get_ref().0.set_nodelay(true).ok();
                    return (stream, peer);
                }
                Err(tls_listener::Error::ListenerError(cause))
                    if cause.kind() != io::ErrorKind::ConnectionAborted =>
                {
                    tracing::error!(%cause, "cannot accept a connection");
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                }
                Err(cause) => tracing::debug!(%cause, "a TLS handshake failed"),
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
