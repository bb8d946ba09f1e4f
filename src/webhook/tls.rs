//! TLS that is cheap to start: an API server keeps only 25 idle connections to a webhook, so in a burst most Pods
//! cost a handshake. Go has fast code for X25519 and P-256, and none for P-384, which rcgen and rustls would choose.

use std::sync::Arc;

use rcgen::KeyPair;
use rustls::{ServerConfig, crypto::CryptoProvider, server::ResolvesServerCert};

pub fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but kube uses it and it builds without CMake")]
pub fn crypto() -> CryptoProvider {
    use rustls::crypto::ring::{default_provider, kx_group};
    // rustls ranks the groups itself, whatever their order. P-256 is for API servers in FIPS mode.
    CryptoProvider { kx_groups: vec![kx_group::X25519, kx_group::SECP256R1], ..default_provider() }
}

pub fn server_config(certificate: Arc<dyn ResolvesServerCert>) -> Result<ServerConfig, rustls::Error> {
    let mut config = ServerConfig::builder_with_provider(crypto().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(certificate);
    // API servers never resume a session.
    config.send_tls13_tickets = 0;
    Ok(config)
}

#[cfg(test)]
mod tests {
    use rustls::{
        ClientConfig, ClientConnection, Connection, HandshakeKind, NamedGroup, RootCertStore, ServerConnection,
        pki_types::PrivateKeyDer,
        sign::{CertifiedKey, SingleCertAndKey},
    };

    use super::*;

    fn send(from: &mut Connection, to: &mut Connection) {
        let mut bytes = Vec::new();
        from.write_tls(&mut bytes).unwrap();
        to.read_tls(&mut bytes.as_slice()).unwrap();
        to.process_new_packets().unwrap();
    }

    #[test]
    fn a_client_that_offers_what_go_does_needs_one_round_trip_and_no_p384() {
        use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};
        let key = new_key().unwrap();
        assert_eq!(key.algorithm(), &rcgen::PKCS_ECDSA_P256_SHA256);
        let certificate = rcgen::CertificateParams::new(["svc".to_owned()]).unwrap().self_signed(&key).unwrap();
        let private = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let serving = CertifiedKey::from_der(vec![certificate.der().clone()], private, &crypto()).unwrap();
        let server = server_config(Arc::new(SingleCertAndKey::from(serving))).unwrap();

        let mut roots = RootCertStore::empty();
        roots.add(certificate.der().clone()).unwrap();
        let go = CryptoProvider { kx_groups: vec![X25519, SECP256R1, SECP384R1], ..crypto() };
        let client = ClientConfig::builder_with_provider(go.into()).with_safe_default_protocol_versions().unwrap();
        let client = client.with_root_certificates(roots).with_no_client_auth();

        let mut client = Connection::from(ClientConnection::new(client.into(), "svc".try_into().unwrap()).unwrap());
        let mut server = Connection::from(ServerConnection::new(server.into()).unwrap());
        send(&mut client, &mut server);
        send(&mut server, &mut client);
        assert_eq!(client.handshake_kind(), Some(HandshakeKind::Full));
        assert_eq!(client.negotiated_key_exchange_group().unwrap().name(), NamedGroup::X25519);
    }
}
