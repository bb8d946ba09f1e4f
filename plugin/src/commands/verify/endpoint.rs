//! What the client sends, and how it checks a server's certificate.

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use lifecycle_engine::{
    api::load::{Plan, Tls},
    k8s::service::Protocol,
};

use crate::args::{Url, Verify};

const HEALTH_CHECK: &str = "/grpc.health.v1.Health/Check";

/// Fills in the request. `of_port` is what the Service's port says that it speaks.
pub fn describe_request(plan: &mut Plan, of_port: Option<Protocol>, args: &Verify) -> Result<()> {
    let usual = match (&args.url, of_port) {
        (Some(Url { is_websocket: true, .. }), _) => Protocol::Websocket,
        // A proxy takes HTTP/1.1, whatever it speaks to the Pods.
        (Some(_), Some(Protocol::Http2)) | (_, None) => Protocol::Http1,
        (_, Some(protocol)) => protocol,
    };
    plan.protocol = args.protocol.unwrap_or(usual);
    ensure!(
        matches!(plan.protocol, Protocol::Http1 | Protocol::Http2) || (args.method.is_none() && args.body.is_none()),
        "--method and --body are for HTTP, but the protocol is {}; remove them, or use --protocol http1",
        plan.protocol
    );
    plan.path = args.url.as_ref().map(|url| url.path.clone()).or(args.path.clone()).unwrap_or_else(|| "/".to_owned());
    if plan.protocol == Protocol::Grpc && plan.path == "/" {
        HEALTH_CHECK.clone_into(&mut plan.path);
    }
    plan.method = args.method.clone().or_else(|| args.body.as_ref().map(|_| "POST".to_owned()));
    plan.body.clone_from(&args.body);
    if let Some(url) = &args.url {
        (plan.host, plan.port) = (url.host.clone(), url.port);
        plan.tls = url.is_tls.then(|| tls(plan, args.insecure)).transpose()?;
    }
    Ok(())
}

/// The client's image has no certificates, so it trusts what this machine trusts.
fn tls(plan: &Plan, is_insecure: bool) -> Result<Tls> {
    let host = plan
        .headers
        .iter()
        .find(|(name, _)| name == "host")
        .and_then(|(_, it)| it.parse::<http::uri::Authority>().ok());
    let server_name = host.context("the Host header is not a host name")?.host().trim_matches(['[', ']']).to_owned();
    if is_insecure {
        return Ok(Tls { server_name, roots: None });
    }
    let roots: Vec<_> =
        rustls_native_certs::load_native_certs().certs.iter().map(|it| BASE64_STANDARD.encode(it)).collect();
    ensure!(!roots.is_empty(), "this machine has no CA certificates; name a file in SSL_CERT_FILE, or use --insecure");
    Ok(Tls { server_name, roots: Some(roots) })
}
