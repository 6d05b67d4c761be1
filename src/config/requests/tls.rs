//! Whom to trust, and which certificate to show.

use std::sync::Arc;

use rustls::client::{Resumption, WebPkiServerVerifier};
use rustls::crypto;
use rustls::crypto::ring::kx_group;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use super::trust::Trust;
use crate::config::options::{CACERT, CERT, INSECURE, KEY};
use crate::config::sources::node::{ConfigError, Node};
use crate::config::sources::settings::Settings;
use crate::model::encoding;
use crate::model::plan::Protocol;

/// The files are checked even if no cluster needs them; the system's roots are loaded only if one does.
pub fn client_config(
    settings: &Settings,
    protocol: Protocol,
    is_needed: bool,
) -> Result<Option<Arc<ClientConfig>>, ConfigError> {
    let roots = settings.read(&CACERT, roots)?;
    let chain = settings.read(&CERT, certificates)?;
    let key = settings.read(if settings.node(&KEY).is_some() { &KEY } else { &CERT }, private_key)?;
    let is_insecure = settings.switch(&INSECURE)?;
    if key.is_some() && chain.is_none() {
        return Err(settings.error(&KEY, "needs --cert"));
    }
    if !is_needed {
        return Ok(None);
    }

    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
    let mut provider = crypto::ring::default_provider();
    // Evidence takes many handshakes, and P-384, which would be offered first, is slow for both sides.
    provider.kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    let anything = Arc::new(Trust::Anything(provider.signature_verification_algorithms));
    let provider = Arc::new(provider);
    let builder = (ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions())
    .map_err(|error| ConfigError::new(error.to_string()))?;
    let builder = match roots {
        _ if is_insecure => builder.dangerous().with_custom_certificate_verifier(anything),
        Some((roots, listed)) => {
            let authorities = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build();
            let authorities = authorities.map_err(|error| settings.error(&CACERT, error.to_string()))?;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(Trust::File(authorities, listed)))
        }
        None => builder.with_platform_verifier().map_err(|error| {
            settings
                .error(&CACERT, format!("needed, because the system's authorities cannot be loaded: {error}"))
        })?,
    };
    let mut config = match chain.zip(key) {
        Some((chain, key)) => (builder.with_client_auth_cert(chain, key)).map_err(|error| {
            settings.error(&CERT, format!("the certificate and its key cannot be used: {error}"))
        })?,
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![if protocol == Protocol::Http1 { b"http/1.1".into() } else { b"h2".into() }];
    // A resumed session shows no certificate, which would hide one that every new client refuses.
    config.resumption = Resumption::disabled();
    Ok(Some(Arc::new(config)))
}

fn pem(node: &Node) -> Result<String, ConfigError> {
    Ok(encoding::decode(&node.read_file(&node.path(node.text()?))?).unwrap_or_default())
}

fn certificates(node: &Node) -> Result<Vec<CertificateDer<'static>>, ConfigError> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem(node)?.as_bytes()).collect();
    (certificates.ok().filter(|certificates| !certificates.is_empty()))
        .ok_or_else(|| node.error("the file holds no PEM certificate"))
}

fn private_key(node: &Node) -> Result<PrivateKeyDer<'static>, ConfigError> {
    // The parser's own message may quote a line of the key.
    PrivateKeyDer::from_pem_slice(pem(node)?.as_bytes())
        .map_err(|_| node.error("the file holds no unencrypted PEM private key; name one with --key"))
}

fn roots(node: &Node) -> Result<(RootCertStore, Vec<CertificateDer<'static>>), ConfigError> {
    let (mut roots, listed) = (RootCertStore::empty(), certificates(node)?);
    roots.add_parsable_certificates(listed.iter().cloned());
    if roots.is_empty() {
        Err(node.error("the file holds no usable certificate"))
    } else {
        Ok((roots, listed))
    }
}
