//! Connections to the server, with or without TLS.

use std::{
    cell::{Cell, RefCell},
    io,
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use lifecycle_engine::{
    api::load::{Plan, Tls},
    k8s::service::Protocol,
};
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, lookup_host},
    time::timeout,
};
use tokio_rustls::TlsConnector;

use super::ports::Ports;

/// A SYN to a Pod that has gone may get no answer at all.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub trait Io: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Io for T {}
pub type Stream = Box<dyn Io>;

pub struct Transport {
    host: (String, u16),
    addresses: RefCell<io::Result<Vec<SocketAddr>>>,
    turn: Cell<usize>,
    pub ports: Ports,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Transport {
    pub fn new(plan: &Plan) -> Result<Self> {
        Ok(Self {
            host: (plan.host.clone(), plan.port),
            addresses: RefCell::new(Ok(Vec::new())),
            turn: Cell::new(0),
            ports: Ports::default(),
            tls: plan.tls.as_ref().map(|tls| connector(tls, plan.protocol)).transpose()?,
        })
    }

    pub async fn look_up(&self) {
        let found = lookup_host(&self.host).await.map(Vec::from_iter);
        *self.addresses.borrow_mut() = found;
    }

    /// Gives the connection and its local port.
    pub async fn connect(&self) -> io::Result<(TcpStream, u16)> {
        let turn = self.turn.replace(self.turn.get().wrapping_add(1));
        let address = match &*self.addresses.borrow() {
            Ok(addresses) if !addresses.is_empty() => addresses[turn % addresses.len()],
            Ok(_) => return Err(io::Error::other(format!("{} has no address", self.host.0))),
            Err(error) => return Err(io::Error::other(format!("{}: {error}", self.host.0))),
        };
        let (stream, port) = timeout(CONNECT_TIMEOUT, self.ports.connect(address)).await??;
        stream.set_nodelay(true)?;
        Ok((stream, port))
    }

    pub async fn secure(&self, stream: TcpStream) -> io::Result<Stream> {
        Ok(match &self.tls {
            Some((connector, name)) => Box::new(connector.connect(name.clone(), stream).await?),
            None => Box::new(stream),
        })
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but kube uses it and it builds without CMake")]
pub fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn connector(tls: &Tls, protocol: Protocol) -> Result<(TlsConnector, ServerName<'static>)> {
    let builder = ClientConfig::builder_with_provider(crypto().into()).with_safe_default_protocol_versions()?;
    let builder = if let Some(encoded) = &tls.roots {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(encoded.iter().filter_map(|it| Some(BASE64_STANDARD.decode(it).ok()?.into())));
        builder.with_root_certificates(roots)
    } else {
        builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyServer))
    };
    let mut config = builder.with_no_client_auth();
    config.alpn_protocols =
        vec![if matches!(protocol, Protocol::Http2 | Protocol::Grpc) { "h2" } else { "http/1.1" }.into()];
    Ok((Arc::new(config).into(), tls.server_name.clone().try_into().context("the server's name is not valid")?))
}

/// For `--insecure`.
#[derive(Debug)]
struct AnyServer;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        crypto().signature_verification_algorithms.supported_schemes()
    }
}
