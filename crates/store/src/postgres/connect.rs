//! Turns a `postgres://` URL into pools, with libpq's meaning of `sslmode`.

use super::tls::AnyName;
use crate::limits::CONNECTING;
use anyhow::{Context, bail, ensure};
use deadpool::managed::QueueMode;
use deadpool_postgres::{Manager, Pool, Runtime};
use percent_encoding::percent_decode_str;
use rustls::{
    ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, pem::PemObject},
};
use std::{sync::Arc, time::Duration};
use tokio_postgres::{Config, config::SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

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

        // Any public authority would vouch for some name, so with the system's the name is always checked.
        let ignores_name =
            mode.as_deref() == Some("verify-ca") && authority.as_deref().is_some_and(|file| file != "system");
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
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECTING);
        }
        if config.get_application_name().is_none() {
            config.application_name("llmgw-kb");
        }
        let provider = CryptoProvider::get_default().context("TLS is not set up")?;
        let tls =
            ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
        let algorithms = provider.signature_verification_algorithms;
        let tls = match verifies.then(|| roots(authority)).transpose()? {
            Some(roots) if !ignores_name => tls.with_root_certificates(roots),
            authorities => tls
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(AnyName { authorities, algorithms })),
        };
        Ok(Self { config, tls: MakeRustlsConnect::new(tls.with_no_client_auth()) })
    }

    pub(super) fn pool(&self, size: usize) -> Pool {
        // The driver's timeout moves on to the next host, but does not cover logging in.
        let hosts = self.config.get_hosts().len().max(1) as u32;
        let connecting = self.config.get_connect_timeout().unwrap_or(&CONNECTING).saturating_mul(hosts);
        let pool =
            Pool::builder(Manager::new(self.config.clone(), self.tls.clone())).runtime(Runtime::Tokio1);
        // The connection that was used last has the warmest caches.
        pool.queue_mode(QueueMode::Lifo)
            .max_size(size)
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
