//! Follows Pods for the status of policies.

use super::Context;

pub async fn run(context: Context) {
    context.caches.synced().await;
}
