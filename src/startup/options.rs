//! The operator's command line.

use std::{net::IpAddr, path::PathBuf};

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum, value_parser};
use lifecycle_engine::{api::load::Plan, mutate::Settings, policy::WebhookScope};

use crate::controllers::clean_up::Part;

/// Manages how Pods start and stop. The Helm chart sets all of these options.
#[derive(Debug, Parser)]
#[command(name = "lifecycle-operator", version)]
pub struct Options {
    /// The log format. Use the RUST_LOG environment variable to set the log level.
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
#[expect(clippy::large_enum_variant, reason = "there is only one")]
pub enum Command {
    /// Serve the admission webhook, and run the controllers while this replica is the leader.
    Run(Box<RunOptions>),
    /// Undo what the operator has left unfinished in Pods, as `helm uninstall` does.
    CleanUp {
        /// What to undo. Default: all of these.
        parts: Vec<Part>,
        /// Do nothing if the operator's Deployment, which has this name, still exists in the current namespace.
        #[arg(long, value_name = "NAME")]
        unless_installed: Option<String>,
    },
    /// Write each CustomResourceDefinition to its own file in a directory.
    Crds { directory: PathBuf },
    /// Send HTTP requests at a fixed rate, and print their results. `kubectl lifecycle verify` runs this in a Pod.
    Load {
        /// The requests to send, as JSON.
        #[arg(value_parser = |json: &str| serde_json::from_str::<Plan>(json))]
        plan: Option<Plan>,
        /// A file with that JSON, for requests that hold a secret.
        #[arg(long, conflicts_with = "plan", required_unless_present = "plan")]
        plan_file: Option<PathBuf>,
    },
}

#[derive(Debug, Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct RunOptions {
    /// The namespace that the operator runs in. The operator ignores the Pods in this namespace.
    #[arg(long, env = "POD_NAMESPACE", default_value = "managed-lifecycle")]
    pub namespace: String,
    /// The name of the operator's Deployment, Service, Lease and webhook configuration. Its Secret is named NAME-tls.
    #[arg(long, default_value = "managed-lifecycle")]
    pub name: String,
    /// The name of this replica in the leader election Lease.
    #[arg(long, env = "POD_NAME")]
    pub replica: String,
    /// The address to listen on. Default: all addresses, including IPv6 if the Pod has it.
    #[arg(long)]
    pub address: Option<IpAddr>,
    /// The webhook's HTTPS port.
    #[arg(long, default_value_t = 10250)]
    pub port: u16,
    /// The HTTP port for /healthz, /readyz and /metrics.
    #[arg(long, default_value_t = 8080)]
    pub metrics_port: u16,
    /// Settings for injecting the agent into Pods, as JSON. These are the `agent` values of the Helm chart.
    #[arg(long, default_value = "{}", value_parser = |json: &str| serde_json::from_str::<Settings>(json))]
    pub injection: Settings,
    /// The namespaceSelector and objectSelector that narrow the webhook, as JSON. Pods outside them are not reported.
    #[arg(long, default_value = "{}", value_parser = |json: &str| serde_json::from_str::<WebhookScope>(json))]
    pub webhook_selectors: WebhookScope,
    /// Let the operator resize Pods, for startupBoost.
    #[arg(long)]
    pub boost: bool,
    /// Keep the webhook narrowed to the namespaces that a policy can reach.
    #[arg(long)]
    pub only_namespaces_with_policies: bool,
    /// Whether the operator may create migration Jobs.
    #[arg(long, default_value_t = true, action = ArgAction::Set)]
    pub jobs: bool,
    /// Whether to serve the webhook for evictions, which `termination.eviction: ReplaceFirst` and
    /// `busy.holdEvictionSeconds` need.
    #[arg(long, default_value_t = false, action = ArgAction::Set)]
    pub evictions: bool,
    /// Whether the operator may restart Deployments.
    #[arg(long, default_value_t = true, action = ArgAction::Set)]
    pub rollouts: bool,
    /// Do not issue certificates, only read the Secret. Another issuer, such as cert-manager, must manage the Secret
    /// and the caBundle.
    #[arg(long)]
    pub external_certificate: bool,
    /// An additional DNS name or IP address for the certificate. Use this if the webhook is called by URL.
    #[arg(long)]
    pub certificate_name: Vec<String>,
    /// How long a new CA is valid. It is replaced after two thirds of this time.
    #[arg(long, default_value_t = 365 * 86_400, value_parser = value_parser!(u32).range(30..))]
    pub ca_lifetime_seconds: u32,
    /// How long a new serving certificate is valid. It is replaced after two thirds of this time.
    #[arg(long, default_value_t = 30 * 86_400, value_parser = value_parser!(u32).range(15..))]
    pub certificate_lifetime_seconds: u32,
    /// How long to keep serving requests after SIGTERM, so that API servers have time to stop using this replica.
    #[arg(long, default_value_t = 5)]
    pub drain_seconds: u64,
}
