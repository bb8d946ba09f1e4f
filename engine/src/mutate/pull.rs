//! Whether a Pod can pull the agent's image, where that needs credentials. A Pod that can't does not start.
//!
//! The operator may not read Secrets, so it goes by what the Pod shows.

use serde_json::Value;

use super::{injected, settings::Settings};
use crate::k8s::pod;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The image is public, or the Pod already depends on the same credentials.
    Likely,
    /// It depends on a Secret that the Pod's namespace may not have.
    Uncertain,
    /// The Pod has no credentials, and there are none to add.
    Missing,
}

pub const MISSING: &str = "the agent's image is private, and the Pod has no image pull Secret. Set the chart's \
                           agent.imagePullSecrets or agent.image";
pub const UNCERTAIN: &str = "the agent's image is private, and a sleep alone is not worth a Pod that cannot start. List a \
                            Secret for the agent's registry in the imagePullSecrets of the Pod or its service account, \
                            and in the chart's agent.imagePullSecrets";

pub fn access(pod: &Value, settings: &Settings) -> Access {
    let own = pod::items(&pod["spec"]["imagePullSecrets"]);
    let has_secret = own.iter().any(|secret| settings.image_pull_secrets.iter().any(|it| it == pod::name(secret)));
    let is_public = !settings.private_image && settings.image_pull_secrets.is_empty();
    let uses_same_account = || {
        let mut images = pod::all_containers(pod)
            .filter(|it| !injected::is_agent(it) && !pod::relay::is_relay(it))
            .filter_map(|it| it["image"].as_str());
        images.any(|image| account(image).is_some_and(|it| Some(it) == account(&settings.image)))
    };
    if is_public || has_secret || uses_same_account() {
        Access::Likely
    } else if own.is_empty() && settings.image_pull_secrets.is_empty() {
        Access::Missing
    } else {
        Access::Uncertain
    }
}

/// The registry and the path before the image's name. A registry alone says little: anyone can use `ghcr.io`.
fn account(image: &str) -> Option<&str> {
    Some(image.rsplit_once('/')?.0)
}
