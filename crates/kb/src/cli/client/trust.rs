//! Trusts the certificates in `SSL_CERT_FILE`, on every system and as curl does.

use crate::cli::environment::setting;
use anyhow::{Context, Result, ensure};
use reqwest::ClientBuilder;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use rustls_platform_verifier::Verifier;
use std::sync::Arc;

pub fn trusting_file(builder: ClientBuilder) -> Result<ClientBuilder> {
    let Some(file) = setting("SSL_CERT_FILE") else { return Ok(builder) };
    let config = config_for(&file).with_context(|| format!("SSL_CERT_FILE {file}"))?;
    Ok(builder.tls_backend_preconfigured(config))
}

fn config_for(file: &str) -> Result<ClientConfig> {
    let trusted: Vec<_> = CertificateDer::pem_slice_iter(&std::fs::read(file)?).flatten().collect();
    ensure!(!trusted.is_empty(), "it holds no PEM certificate");
    let provider = CryptoProvider::get_default().context("TLS is not set up")?;
    let config =
        ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    let system = Verifier::new_with_extra_roots(trusted.clone(), provider.clone())?;
    let verifier = Arc::new(Trust { system, trusted });
    Ok(config.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

/// What to do about a failure to connect, if TLS is its cause.
pub fn hint(cause: &str) -> &'static str {
    if cause.contains("UnknownIssuer") || cause.contains("CaUsedAsEndEntity") {
        "; to trust a private authority, name its certificate in SSL_CERT_FILE"
    } else if cause.contains("invalid HTTP version") {
        "; if it serves TLS, write https://"
    } else if cause.contains("InvalidContentType") {
        "; if it does not serve TLS, write http://"
    } else {
        ""
    }
}

#[derive(Debug)]
struct Trust {
    system: Verifier,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.system.verify_server_cert(certificate, chain, name, ocsp, now) {
            // `openssl req -x509` marks a self-signed certificate as an authority, which rustls refuses from a
            // server. By then it has checked the dates, but not the name.
            Err(Error::InvalidCertificate(CertificateError::Other(cause)))
                if cause.to_string().contains("CaUsedAsEndEntity")
                    && self.trusted.iter().any(|it| it == certificate) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.system.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.system.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.system.supported_verify_schemes()
    }
}
