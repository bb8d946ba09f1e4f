//! `lifecycle-operator`: starts its parts, and stops them in order.

mod health;
mod options;

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener},
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, bail};
use lifecycle_engine::{api, mutate::Settings};
pub use options::Options;
use options::{Command, LogFormat, RunOptions};
use tokio::{sync::Notify, task::JoinSet};
use tracing_subscriber::EnvFilter;

use crate::{
    cluster::{Caches, gauges},
    controllers::{self, clean_up, context::Context, evictions},
    runtime::{
        client::connect, controller, events::Events, installation::Installation, metrics::Metrics, queue::Queue,
        writer::Writer,
    },
    verify_client,
    webhook::{self, Issuance, Lifetimes, Registration, Rotation, Webhook},
};

pub async fn main(options: Options) -> anyhow::Result<()> {
    let logs =
        tracing_subscriber::fmt().with_env_filter(EnvFilter::try_from_default_env().unwrap_or_else(|_| "info".into()));
    match options.log_format {
        LogFormat::Json => logs.json().flatten_event(true).init(),
        LogFormat::Text => logs.with_ansi(false).init(),
    }
    match options.command {
        Command::Run(options) => run(*options).await,
        Command::CleanUp { parts, unless_installed } => {
            let client = connect().await?;
            if let Some(name) = unless_installed
                && clean_up::is_installed(&client, &name).await?
            {
                tracing::info!(name, "the operator is still installed, so nothing is cleaned up");
                return Ok(());
            }
            clean_up::run(&client, &parts).await
        }
        Command::Crds { directory } => write_crds(&directory),
        Command::Load { plan, plan_file } => {
            let plan = plan.map_or_else(|| verify_client::read_plan(&plan_file.unwrap_or_default()), Ok)?;
            tokio::select! {
                () = stop_signal()? => Ok(()),
                ended = verify_client::run(plan) => ended,
            }
        }
    }
}

fn write_crds(directory: &Path) -> anyhow::Result<()> {
    for (file, text) in api::crd_files()? {
        let path = directory.join(file);
        std::fs::write(&path, text).with_context(|| format!("can't write {}", path.display()))?;
    }
    Ok(())
}

fn listen(address: Option<IpAddr>, port: u16) -> anyhow::Result<TcpListener> {
    let everywhere = [Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()];
    let candidates: Vec<std::net::SocketAddr> =
        address.as_ref().map_or(&everywhere[..], std::slice::from_ref).iter().map(|ip| (*ip, port).into()).collect();
    let listener = TcpListener::bind(&candidates[..]).with_context(|| format!("can't listen on port {port}"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

async fn run(options: RunOptions) -> anyhow::Result<()> {
    let stop = stop_signal()?;
    let client = connect().await?;
    let installation = Installation {
        client: client.clone(),
        namespace: options.namespace,
        name: options.name,
        replica: options.replica,
    };
    let (caches, metrics) = (Arc::new(Caches::new(options.webhook_selectors)), Arc::new(Metrics::new()?));
    let settings = Arc::new(Settings {
        jobs: options.jobs,
        boost: options.boost,
        evictions: options.evictions,
        ..options.injection
    });
    let webhook = Arc::new(Webhook::new(caches.clone(), settings.clone(), metrics.clone()));
    let issuance = (!options.external_certificate).then(|| Issuance {
        names: [format!("{}.{}.svc", installation.name, installation.namespace)]
            .into_iter()
            .chain(options.certificate_name)
            .collect(),
        lifetimes: Lifetimes { ca: options.ca_lifetime_seconds, serving: options.certificate_lifetime_seconds },
    });
    let (events, write_events) = Events::new(client.clone(), &installation.replica, metrics.clone());
    let context = Context {
        writer: Writer::without_lease(client.clone()),
        client,
        caches: caches.clone(),
        gauges: Arc::new(gauges::OverHttp),
        events,
        metrics: metrics.clone(),
        settings,
        rollouts: options.rollouts,
        name: installation.name.clone(),
        narrows: options.only_namespaces_with_policies,
        mail: Arc::default(),
    };

    // The webhook, the caches and the health endpoints each get a task, so that a busy controller delays none of them.
    let mut support = JoinSet::new();
    let mut routes = axum::Router::new();
    if options.evictions {
        let registration = evictions::registration::Registration {
            context: context.clone(),
            name: installation.name.clone(),
            copies_ca: issuance.is_some(),
            random: webhook::tls::crypto().secure_random,
            path: Arc::default(),
            queue: Queue::default(),
        };
        routes = evictions::webhook::routes(context.clone(), registration.path.clone());
        support.spawn(controller::run(Arc::new(registration), metrics.clone()));
    }
    let (handle, serve) = webhook::serve(webhook.clone(), routes, listen(options.address, options.port)?)?;
    let mut serving = tokio::spawn(serve);
    support.spawn(health::serve(webhook.clone(), metrics.clone(), listen(options.address, options.metrics_port)?));
    let rotation = Rotation::new(webhook.clone(), installation.clone(), issuance);
    support.spawn(controller::run(Arc::new(rotation), metrics.clone()));
    support.spawn(controller::run(Arc::new(Registration::new(webhook.clone(), installation.clone())), metrics));
    support.spawn(write_events);
    let followed = installation.clone();
    support.spawn(async move { Box::pin(caches.follow(&followed)).await });
    tracing::info!(version = env!("CARGO_PKG_VERSION"), port = options.port, "started");

    let resign = Notify::new();
    let mut lead = std::pin::pin!(controllers::run(&context, &installation, resign.notified()));
    tokio::select! {
        () = stop => {}
        ended = &mut lead => bail!("the controllers ended: {ended:?}"),
        ended = &mut serving => bail!("the webhook ended: {ended:?}"),
        ended = support.join_next() => bail!("a background task ended: {ended:?}"),
    }

    tracing::info!("stopping");
    webhook.start_draining();
    resign.notify_one();
    tokio::join!(lead, tokio::time::sleep(Duration::from_secs(options.drain_seconds))).0?;
    handle.graceful_shutdown(Some(Duration::from_secs(10)));
    Ok(serving.await??)
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// The operator runs on Linux, but shares its package with a plugin that people build anywhere.
#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
