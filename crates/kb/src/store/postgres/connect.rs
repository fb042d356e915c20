//! Turns a `postgres://` URL into pools, with libpq's meaning of `sslmode`, and names what goes wrong.

use crate::error::{Error, Kind};
use anyhow::{Context, bail, ensure};
use deadpool_postgres::{Manager, Pool, PoolError, Runtime};
use percent_encoding::percent_decode_str;
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use std::{sync::Arc, time::Duration};
use tokio_postgres::{Config, config::SslMode, error::SqlState};
use tokio_postgres_rustls::MakeRustlsConnect;

/// Short, so that a database that is away costs a quick 503.
pub const QUICK: Duration = Duration::from_secs(1);
const DEAD_PEER: Duration = Duration::from_secs(10);

pub struct Server {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Server {
    /// Errors never quote the URL, which may hold a password.
    pub fn parse(url: &str) -> anyhow::Result<Self> {
        ensure!(
            url.starts_with("postgres://") || url.starts_with("postgresql://"),
            "it is not a postgres:// URL"
        );
        // Not by a URL parser: libpq's URLs may have several hosts, or none.
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let setting = |name: &str| {
            let value = query.split('&').find_map(|pair| pair.strip_prefix(name))?;
            Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
        };
        let (mode, authority) = (setting("sslmode="), setting("sslrootcert="));
        let is_ours = |pair: &&str| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert=");
        let rest = query.split('&').filter(|pair| !is_ours(pair)).collect::<Vec<_>>().join("&");
        // Of several `@`, the last ends the password.
        let address = match address.rsplit_once('@') {
            Some((user, hosts)) => format!("{}@{hosts}", user.replace('@', "%40")),
            None => address.to_owned(),
        };

        let (mode, verifies) = match (mode.as_deref(), authority.is_some()) {
            (Some("disable"), _) => (SslMode::Disable, false),
            (None | Some("prefer"), false) => (SslMode::Prefer, false),
            (Some("require"), false) => (SslMode::Require, false),
            (None | Some("prefer" | "require" | "verify-ca" | "verify-full"), _) => (SslMode::Require, true),
            (Some(other), _) => {
                bail!("sslmode={other} is none of disable, prefer, require, verify-ca and verify-full")
            }
        };
        let mut config: Config = format!("{address}?{rest}").parse()?;
        config.ssl_mode(mode).keepalives_idle(DEAD_PEER).tcp_user_timeout(DEAD_PEER);
        if config.get_application_name().is_none() {
            config.application_name("llmgw-kb");
        }
        let provider = CryptoProvider::get_default().context("TLS is not set up")?;
        let tls =
            ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
        let anyone = Arc::new(AnyServer(provider.signature_verification_algorithms));
        let tls = match verifies {
            true => tls.with_root_certificates(roots(authority)?),
            false => tls.dangerous().with_custom_certificate_verifier(anyone),
        };
        Ok(Self { config, tls: MakeRustlsConnect::new(tls.with_no_client_auth()) })
    }

    /// `wait` bounds the time spent in line for a connection.
    pub fn pool(&self, size: usize, wait: Option<Duration>) -> Pool {
        let connecting = self.config.get_connect_timeout().copied().unwrap_or(2 * QUICK);
        let pool =
            Pool::builder(Manager::new(self.config.clone(), self.tls.clone())).runtime(Runtime::Tokio1);
        pool.max_size(size)
            .wait_timeout(wait)
            .create_timeout(Some(connecting))
            .build()
            .expect("it has a runtime")
    }
}

fn roots(file: Option<String>) -> anyhow::Result<RootCertStore> {
    let certificates = match file.filter(|file| file != "system") {
        Some(file) => (CertificateDer::pem_file_iter(&file).and_then(Iterator::collect))
            .with_context(|| format!("sslrootcert {file}"))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    ensure!(
        roots.add_parsable_certificates(certificates).0 > 0,
        "no certificate authority found: set sslrootcert"
    );
    Ok(roots)
}

/// `prefer` and `require` encrypt without asking who the server is.
#[derive(Debug)]
struct AnyServer(WebPkiSupportedAlgorithms);

type Checked = Result<HandshakeSignatureValid, rustls::Error>;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        by: &CertificateDer,
        it: &DigitallySignedStruct,
    ) -> Checked {
        crypto::verify_tls12_signature(message, by, it, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        by: &CertificateDer,
        it: &DigitallySignedStruct,
    ) -> Checked {
        crypto::verify_tls13_signature(message, by, it, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(cause: tokio_postgres::Error) -> Self {
        let Some(refusal) = cause.as_db_error() else {
            return Kind::Unavailable
                .because(format!("the database cannot be reached: {:#}", anyhow::Error::new(cause)));
        };
        // Its detail is left out: that may quote a row.
        match &refusal.code().code()[..2] {
            _ if *refusal.code() == SqlState::DISK_FULL => Self::disk_full(),
            // Connections, rolled-back transactions, a server that is read-only, overloaded or stopping.
            "08" | "25" | "40" | "53" | "57" => {
                Kind::Unavailable.because(format!("the database: {}", refusal.message()))
            }
            _ => Kind::Internal.because(format!("the database: {}", refusal.message())),
        }
    }
}

impl From<PoolError> for Error {
    fn from(cause: PoolError) -> Self {
        match cause {
            PoolError::Backend(cause) => cause.into(),
            _ => Self::overloaded("the database gave no connection in time"),
        }
    }
}
