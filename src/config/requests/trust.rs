//! The two ways of trusting a server that rustls does not bring: by its own certificate, and blindly.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};

/// The DER of the attribute type of a common name.
const COMMON_NAME: [u8; 5] = [0x06, 0x03, 0x55, 0x04, 0x03];

#[derive(Debug)]
pub enum Trust {
    /// `--cacert`: what these authorities signed and, as with curl, each of these certificates itself.
    File(Arc<WebPkiServerVerifier>, Vec<CertificateDer<'static>>),
    /// `--insecure`. A signature by an unchecked certificate proves nothing, and checking it would
    /// refuse the old-style certificates that this mode exists for.
    Anything(WebPkiSupportedAlgorithms),
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Self::File(authorities, listed) = self else { return Ok(ServerCertVerified::assertion()) };
        match authorities.verify_server_cert(shown, intermediates, name, ocsp, now) {
            Err(Error::InvalidCertificate(error)) if listed.contains(shown) && is_waived(&error) => {
                verify_name(shown, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self {
            Self::File(authorities, _) => authorities.verify_tls12_signature(message, certificate, signature),
            Self::Anything(_) => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self {
            Self::File(authorities, _) => authorities.verify_tls13_signature(message, certificate, signature),
            Self::Anything(_) => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        match self {
            Self::File(authorities, _) => authorities.supported_verify_schemes(),
            Self::Anything(algorithms) => algorithms.supported_schemes(),
        }
    }
}

/// Whether the error is about the issuer, or the name, which is checked anew. The dates are checked before both.
fn is_waived(error: &CertificateError) -> bool {
    match error {
        CertificateError::Other(other) => other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity),
        _ => {
            matches!(error, CertificateError::UnknownIssuer | CertificateError::NotValidForNameContext { .. })
        }
    }
}

/// A certificate with no alternative names, as `openssl req -x509` makes them, is for its common name.
fn verify_name(certificate: &CertificateDer<'_>, name: &ServerName<'_>) -> Result<(), Error> {
    match verify_server_name(&ParsedCertificate::try_from(certificate)?, name) {
        Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext { expected, presented }))
            if presented.is_empty() =>
        {
            let is_for_it = common_name(certificate)
                .is_some_and(|own| own.eq_ignore_ascii_case(expected.to_str().as_bytes()));
            if is_for_it { Ok(()) } else { Err(CertificateError::NotValidForName.into()) }
        }
        verdict => verdict,
    }
}

fn common_name(certificate: &CertificateDer<'_>) -> Option<Vec<u8>> {
    let parsed = webpki::EndEntityCert::try_from(certificate).ok()?;
    let start = parsed.subject().windows(COMMON_NAME.len()).position(|bytes| bytes == COMMON_NAME)?;
    let ([_tag, length], rest) = parsed.subject()[start + COMMON_NAME.len()..].split_first_chunk()?;
    rest.get(..usize::from(*length)).map(Vec::from)
}
