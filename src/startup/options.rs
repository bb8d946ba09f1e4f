//! The operator's command line.

use std::{net::IpAddr, path::PathBuf};

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum, value_parser};
use lifecycle_engine::mutate::Settings;

/// Manages how Pods start and stop. The Helm chart sets all of these options.
#[derive(Debug, Parser)]
#[command(name = "lifecycle-operator", version)]
pub struct Options {
    /// How log lines are written. RUST_LOG sets their level.
    #[arg(long, global = true, default_value = "json")]
    pub log_format: LogFormat,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Serve the webhook and, while leading, run the controllers.
    Run(Box<RunOptions>),
    /// Remove our scheduling gate from every Pod, as `helm uninstall` does.
    ReleaseGates,
    /// Write the CustomResourceDefinitions, one file each.
    Crds { directory: PathBuf },
}

#[derive(Debug, Args)]
pub struct RunOptions {
    /// The operator's namespace, whose Pods it leaves alone.
    #[arg(long, env = "POD_NAMESPACE", default_value = "managed-lifecycle")]
    pub namespace: String,
    /// The name of its Deployment, Service, Lease and webhook configuration. Its Secret is NAME-tls.
    #[arg(long, default_value = "managed-lifecycle")]
    pub name: String,
    /// This replica's name in the Lease.
    #[arg(long, env = "POD_NAME")]
    pub replica: String,
    /// The address to listen on. Default: every address, IPv6 too where the Pod has it.
    #[arg(long)]
    pub address: Option<IpAddr>,
    /// The webhook's HTTPS port.
    #[arg(long, default_value_t = 10250)]
    pub port: u16,
    /// The HTTP port of /healthz, /readyz and /metrics.
    #[arg(long, default_value_t = 8080)]
    pub metrics_port: u16,
    /// How Pods are injected, as JSON: the chart's `agent` values.
    #[arg(long, default_value = "{}", value_parser = |json: &str| serde_json::from_str::<Settings>(json))]
    pub injection: Settings,
    /// Whether the operator may create migration Jobs.
    #[arg(long, default_value_t = true, action = ArgAction::Set)]
    pub jobs: bool,
    /// Whether the operator may restart Deployments.
    #[arg(long, default_value_t = true, action = ArgAction::Set)]
    pub rollouts: bool,
    /// Only read the Secret: another issuer, such as cert-manager, keeps it and the caBundle.
    #[arg(long)]
    pub external_certificate: bool,
    /// A further name or IP address for the certificate, where the webhook is called by URL.
    #[arg(long)]
    pub certificate_name: Vec<String>,
    /// How long a new CA is valid. It is replaced after two thirds of that.
    #[arg(long, default_value_t = 365 * 86_400, value_parser = value_parser!(u32).range(30..))]
    pub ca_lifetime_seconds: u32,
    /// How long a new serving certificate is valid. It is replaced after two thirds of that.
    #[arg(long, default_value_t = 30 * 86_400, value_parser = value_parser!(u32).range(15..))]
    pub certificate_lifetime_seconds: u32,
    /// How long to go on answering after SIGTERM, while API servers learn that this replica is leaving.
    #[arg(long, default_value_t = 5)]
    pub drain_seconds: u64,
}
